-- Record an admitted job, whose files are stored. Returns a verdict and, if there is one, the job.
local id, record = args.id, args.record
if field(id, 'id') then return answer('accepted', id) end

local verdict = objection() -- other requests may have come first
if not verdict and not end_upload(id) then verdict = refuse('upload_late') end
if verdict then
  remove(id, record.owner)
  if record.folder then trash(record.folder) end -- a sweep may have been there before the files
  return verdict
end

for name, value in pairs(record) do redis.call('HSET', job(id), name, value) end
redis.call('HSET', job(id), 'id', id, 'attempts', 0, 'created_at', now)
enqueue(id, next_turn(id))
for space, need in pairs(args.needs) do
  charge(space, id, record.owner, need)
  redis.call('INCRBY', RESERVED[space], record[RESERVE[space]])
end

if record.subject then
  local index = job(record.subject) .. ':drawings'
  redis.call('HSET', index, record.fingerprint, id)
  local expiry = field(record.subject, 'expires_at')
  if expiry then redis.call('PEXPIREAT', index, math.ceil(expiry / 1000)) end
  redis.call('ZADD', drawings(record.owner), now, id)
else
  redis.call('ZADD', owned(record.owner), now, id)
end
if args.source then
  redis.call('COPY', job(args.source) .. ':parts', job(id) .. ':parts')
  redis.call('PERSIST', job(id) .. ':parts')
end
if args.callback then
  redis.call('HSET', job(id), 'callback', args.callback.url)
  redis.call('HSET', callback(id), 'url', args.callback.url, 'host', args.callback.host,
    'secret', args.callback.secret, 'status', 'waiting', 'attempts', 0)
end
if args.idempotency then
  redis.call('SET', idempotency_key(), id)
  redis.call('HSET', job(id), 'idempotency', idempotency_key())
end
return answer('accepted', id)
