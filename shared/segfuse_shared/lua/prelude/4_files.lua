-- A job's blobs. Each attempt writes to a folder of its own, which is named after its token.
local function files(id) return job(id) .. ':files' end
local function writers(id) return job(id) .. ':writers' end

local function root()
  redis.call('SET', ROOT, args.new_root, 'NX')
  return redis.call('GET', ROOT)
end

-- Any process will remove the folder or blob from the blob store, whatever becomes of this one.
local function trash(path, time) redis.call('ZADD', TRASH, time or now, path) end

-- A worker may go on writing until it learns that it has lost a job, and is stopped.
local function last_write(id)
  return field(id, 'status') == 'running' and after(math.min(3, args.lease)) or now
end

-- Whatever the attempt at a running job or task has stored will not be used.
local function drop_attempt(id)
  local status, token = unpack(redis.call('HMGET', job(id), 'status', 'token'))
  if status ~= 'running' or not token then return end
  local folder = field(job_of(id), 'folder')
  if folder then trash(folder .. '/' .. token, last_write(id)) end
  redis.call('SREM', writers(job_of(id)), token)
end

local function token_of(id) return field(id, 'token') or '' end

local function discard_blob(id, writer, blob)
  local folder, arrays = field(id, 'folder'), job(id) .. ':arrays'
  if folder then return trash(folder .. '/' .. writer .. '/' .. blob) end
  for chunk = 1, number(redis.call('HGET', arrays, blob .. '#')) do
    redis.call('HDEL', arrays, blob .. '#' .. chunk)
  end
  redis.call('HDEL', arrays, blob, blob .. '#')
end

local function discard_file(id, name)
  local entry = redis.call('HGET', files(id), name)
  if not entry then return end
  local file = cjson.decode(entry)
  redis.call('HDEL', files(id), name)
  redis.call('HINCRBY', job(id), 'files_stored', 0 - file.size) -- Redis takes no -0
  discard_blob(id, file.writer, file.blob)
end

-- Let the files that an attempt has set or deleted count.
local function commit_files(id, changes)
  for name, file in pairs(changes) do
    discard_file(id, name)
    if file ~= cjson.null then
      redis.call('HSET', files(id), name, cjson.encode(file))
      redis.call('HINCRBY', job(id), 'files_stored', file.size)
    end
  end
end

local function drop_files(id)
  local folder = field(id, 'folder')
  for _, token in ipairs(folder and redis.call('SMEMBERS', writers(id)) or {}) do
    trash(folder .. '/' .. token)
  end
  redis.call('UNLINK', files(id), writers(id), job(id) .. ':arrays')
  redis.call('HDEL', job(id), 'files_stored')
end

