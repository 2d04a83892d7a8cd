-- Record how an attempt at a callback went: delivered, to be made again after a delay, or given up.
local id = args.id
local status, attempts, is_last = unpack(redis.call('HMGET', callback(id), 'status', 'attempts', 'is_last'))
if status ~= 'pending' then return end

if not args.error then
  redis.call('HDEL', callback(id), 'error')
  close_callback(id, 'delivered')
elseif tonumber(attempts) == args.attempt then -- otherwise a later attempt has the say
  redis.call('HSET', callback(id), 'error', args.error)
  if args.delay and not is_last then
    schedule_call(id, args.delay)
    count('callbacks:retried')
  else
    close_callback(id, 'failed')
  end
end
