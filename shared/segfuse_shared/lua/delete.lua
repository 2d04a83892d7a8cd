-- Remove every trace of a job, but for a callback that its receiver has yet to be offered.
local id, owner = args.id, field(args.id, 'owner')
if not owner then return end
remove(id, owner)

local delivery, has_failed = unpack(redis.call('HMGET', callback(id), 'status', 'error'))
if delivery ~= 'pending' then
  redis.call('UNLINK', callback(id))
elseif has_failed then
  close_callback(id, 'failed')
else
  redis.call('HSET', callback(id), 'is_last', 1)
end
