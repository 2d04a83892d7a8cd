-- The state of the whole service, as JSON.
local queues = {}
for _, queue in ipairs(args.queues) do
  local oldest = redis.call('ZRANGE', queued(queue), 0, 0, 'WITHSCORES')[2]
  queues[queue] = {
    depth = redis.call('ZCARD', queued(queue)),
    age = (now - (oldest or now)) / 1e6,
    workers = workers_since(serving(queue), now),
  }
end
local callbacks = 0
for _, host in ipairs(args.hosts) do callbacks = callbacks + redis.call('ZCARD', calls(host)) end
local counts, flat = {}, redis.call('HGETALL', COUNTS)
for i = 1, #flat, 2 do counts[flat[i]] = tonumber(flat[i + 1]) end
local memory = redis.call('INFO', 'memory')
return cjson.encode({
  queues = queues,
  counts = counts,
  callbacks = callbacks,
  running = redis.call('ZCARD', RUNNING),
  workers = workers_since(WORKERS, now),
  reserved = tonumber(redis.call('GET', RESERVED) or 0),
  used_memory = tonumber(memory:match('\nused_memory:(%d+)')),
  max_memory = tonumber(memory:match('\nmaxmemory:(%d+)')),
})
