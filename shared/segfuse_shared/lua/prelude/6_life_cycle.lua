local function keys_of(id)
  local key = job(id)
  -- The idempotency key comes last, because a job may have none.
  return {key, key .. ':inputs', key .. ':parts', key .. ':arrays', key .. ':drawings',
    files(id), writers(id), field(id, 'idempotency') or nil}
end

-- After the arguments come pairs: a part's name, and its bytes.
local function store_parts(id)
  for i = 2, #ARGV, 2 do redis.call('HSET', job(id) .. ':parts', ARGV[i], ARGV[i + 1]) end
end

local function schedule_call(id, seconds)
  local ABANDONED = 7 * 24 * 3600 -- seconds untouched: its host has been taken off the list
  local queue, due_at = calls(redis.call('HGET', callback(id), 'host')), after(seconds)
  redis.call('HSET', callback(id), 'status', 'pending', 'due_at', due_at)
  redis.call('ZADD', queue, due_at, id)
  for _, key in ipairs({callback(id), queue}) do redis.call('EXPIRE', key, ABANDONED) end
end

-- Only the outcome is left, for as long as the job is.
local function close_callback(id, status)
  redis.call('ZREM', calls(redis.call('HGET', callback(id), 'host')), id)
  redis.call('HSET', callback(id), 'status', status)
  redis.call('HDEL', callback(id), 'secret', 'job', 'due_at')
  redis.call('PEXPIREAT', callback(id), math.ceil((field(id, 'expires_at') or 0) / 1000))
  redis.call('INCR', REMOVALS)
  count('callbacks:' .. status)
end

-- Give back what was reserved for a job, and charge what it has come to hold.
local function settle_room(id)
  local owner, memory = field(id, 'owner'), 0
  for space, key in pairs(RESERVED) do redis.call('DECRBY', key, field(id, RESERVE[space]) or 0) end
  for _, key in ipairs(keys_of(id)) do
    memory = memory + number(redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0))
  end
  charge('memory', id, owner, memory)
  local stored = number(field(id, 'stored')) + number(field(id, 'files_stored'))
  if field(id, 'folder') then charge('blobs', id, owner, stored) end
end

-- A drawing lasts no longer than the job that it shows. One that failed can soon be tried again.
-- One that was made from an upload may be huge, and only a retry will ask for it again.
local function expiry_of(id, status)
  local RETRY = 600 -- seconds
  local expiry, subject = after(args.retention), field(id, 'subject')
  if not subject then return expiry end
  if status ~= 'succeeded' or not field(subject, 'id') then return after(args.lease) end
  expiry = tonumber(field(subject, 'expires_at') or expiry)
  return field(id, 'inputs') == '[]' and expiry or math.min(expiry, after(RETRY))
end

-- The only way in which a job ends. From here on it never changes, until it expires.
local function end_job(id, status)
  local expiry = expiry_of(id, status)
  if status ~= 'succeeded' then
    drop_attempt(id)
    drop_tasks(id)
    drop_files(id)
  end
  redis.call('HSET', job(id), 'status', status, 'stage', status, 'ended_at', now, 'expires_at', expiry)
  dequeue(id)
  redis.call('ZREM', RUNNING, id)
  redis.call('ZADD', ENDED, expiry, field(id, 'owner') .. ':' .. id)
  settle_room(id)
  count('ended:' .. field(id, 'kind') .. ':' .. status)
  announce(id)
  if redis.call('EXISTS', callback(id)) == 1 then
    redis.call('HSET', callback(id), 'job', cjson.encode(redis.call('HGETALL', job(id))))
    schedule_call(id, 0)
  end
  for _, key in ipairs(keys_of(id)) do
    redis.call('PEXPIREAT', key, math.ceil(expiry / 1000))
  end
end

local function fail(id, failure)
  redis.call('HSET', job(id), 'error', cjson.encode(failure))
  end_job(id, 'failed')
end

-- Remove a job with its blobs and drawings. Its record may have expired, or never been made.
local function remove(id, owner)
  if redis.call('HEXISTS', ledger('blobs'), id) == 1 then trash(root() .. '/' .. id, last_write(id)) end
  if unfinished(id) then end_job(id, 'canceled') end
  for _, drawing in ipairs(redis.call('HVALS', job(id) .. ':drawings')) do remove(drawing, owner) end
  for space in pairs(RESERVED) do
    charge(space, id, owner, 0)
    redis.call('HDEL', ledger(space), id)
  end
  redis.call('UNLINK', unpack(keys_of(id)))
  end_upload(id)
  for _, list in ipairs({owned(owner), drawings(owner)}) do redis.call('ZREM', list, id) end
  redis.call('ZREM', ENDED, owner .. ':' .. id)
  redis.call('INCR', REMOVALS)
end

-- Take a job or task from its worker, to run again or to fail.
local function requeue(id, reason)
  if reason == 'lease_expired' or reason == 'process_died' then
    local losses = redis.call('HINCRBY', job(id), 'losses', 1)
    if losses >= args.max_attempts then
      return fail(job_of(id), {code = 'worker_lost', message = 'its worker died or stalled ' .. losses
        .. ' times, perhaps for lack of memory: try a smaller image or working size'})
    end
  end
  drop_attempt(id)
  redis.call('ZREM', RUNNING, id)
  -- It keeps its turn, unless the blob store failed it: that may fail this job alone.
  enqueue(id, reason == 'blob_store' and next_turn(id) or turn_of(id))
  count('retried:' .. reason)
  announce(id)
end

