-- Of these folders of the blob store, trash those that no job refers to or is about to.
local function is_used(id, writer)
  if redis.call('ZSCORE', UPLOADING, id) then return true end
  local status, token = unpack(redis.call('HMGET', job(id), 'status', 'token'))
  if writer == '' or writer == 'inputs' then return status end
  if redis.call('SISMEMBER', writers(id), writer) == 1 then return true end
  return writer == token and (status == 'running' or status == 'succeeded')
end

for _, folder in ipairs(args.folders) do
  local start, id, writer = folder:match('([^/]*)/([^/]*)/?(.*)')
  if start == root() and not is_used(id, writer) then trash(folder) end
end
