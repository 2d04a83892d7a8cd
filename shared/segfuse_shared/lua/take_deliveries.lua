-- Start an attempt at the callbacks that are due. Each is put off, not removed, so that it comes
-- again if its sender dies.
local taken = {}
for host, room in pairs(args.room) do
  for _, id in ipairs(due(calls(host), now, room)) do
    if redis.call('HEXISTS', callback(id), 'job') == 1 then
      redis.call('HINCRBY', callback(id), 'attempts', 1)
      schedule_call(id, args.seconds)
      table.insert(taken, redis.call('HMGET', callback(id), 'job', 'url', 'host', 'secret', 'attempts'))
    else
      redis.call('ZREM', calls(host), id)
    end
  end
end
return taken
