-- Who holds how much of the two spaces: Redis's memory, and the blob store.
local RESERVED = {memory = 'segfuse:reserved', blobs = 'segfuse:reserved:blobs'}
local RESERVE = {memory = 'reserve', blobs = 'blob_reserve'} -- a record's part of those

local function ledger(space) return 'segfuse:held:' .. space end
local function promised(space) return space .. ':promised' end -- has a ledger as a space does
local function held(space, holder) return number(redis.call('HGET', ledger(space), holder)) end
local function held_by(space, owner) return held(space, 'owner:' .. owner) end
local function reserved(space) return number(redis.call('GET', RESERVED[space])) end

-- Set what a job holds. The entry outlives the record, so that an expired job can be accounted for.
local function charge(space, id, owner, bytes)
  local change = bytes - held(space, id)
  redis.call('HSET', ledger(space), id, bytes)
  if change == 0 then return end
  redis.call('HINCRBY', ledger(space), 'owner:' .. owner, change)
  redis.call('HINCRBY', ledger(space), 'all', change)
end

-- Take back what was promised to an admitted job. False if it is not among those.
local function end_upload(id)
  if redis.call('ZREM', UPLOADING, id) == 0 then return false end
  local owner = redis.call('HGET', UPLOADERS, id)
  for space in pairs(RESERVED) do
    charge(promised(space), id, owner, 0)
    redis.call('HDEL', ledger(promised(space)), id)
  end
  redis.call('HDEL', UPLOADERS, id)
  return true
end

local function memory_info(name)
  return tonumber(redis.call('INFO', 'memory'):match('\n' .. name .. ':(%d+)'))
end

-- The bytes that new jobs may take of a space, and the most that it could ever give.
local function room(space)
  local coming = held(promised(space), 'all')
  if space == 'blobs' then
    local limit = args.max_stored or math.huge
    -- Redis may be on the same disk, and need room there to rewrite its file.
    local disk = args.disk_room and args.disk_room - reserved(space) - memory_info('used_memory')
    return math.min(limit - held(space, 'all'), disk or math.huge) - coming, limit
  end
  local limit = memory_info('maxmemory') * args.max_memory_share
  if limit == 0 then return math.huge, math.huge end
  return limit - memory_info('used_memory') - reserved(space) - coming, limit
end

-- A key may fill an equal share, and more as long as it leaves as much free as it holds.
local function lack(space, owner, need, free)
  local holding = held_by(space, owner) + held_by(promised(space), owner) + need
  local whole = free + held(space, 'all') + held(promised(space), 'all')
  if need > free then return space .. '_full' end
  if holding > math.max(free, whole / args.keys) then return 'share_full' end
end

