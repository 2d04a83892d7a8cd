-- The state of the whole service, as JSON.
local SCAN = 200 -- turns, among which is each key's oldest job
local queues = {}
for _, queue in ipairs(args.queues) do
  local oldest, depth = now, redis.call('ZCARD', queued(queue))
  for _, id in ipairs(redis.call('ZRANGE', queued(queue), 0, SCAN - 1)) do
    oldest = math.min(oldest, field(id, 'created_at') or now)
    if field(job_of(id), 'offered') == id then depth = depth + redis.call('LLEN', ready(job_of(id))) end
  end
  queues[queue] = {
    depth = depth,
    age = (now - oldest) / 1e6,
    workers = workers_since(serving(queue), now),
  }
end
local callbacks = 0
for _, host in ipairs(args.hosts) do callbacks = callbacks + redis.call('ZCARD', calls(host)) end
local counts, flat = {}, redis.call('HGETALL', COUNTS)
for i = 1, #flat, 2 do counts[flat[i]] = tonumber(flat[i + 1]) end
local full = {}
for space, least in pairs(args.needs) do full[space] = room(space) < least end
return cjson.encode({
  queues = queues,
  counts = counts,
  callbacks = callbacks,
  running = redis.call('ZCARD', RUNNING),
  workers = workers_since(WORKERS, now),
  reserved = reserved('memory'),
  used_memory = memory_info('used_memory'),
  max_memory = memory_info('maxmemory'),
  stored = held('blobs', 'all'),
  trash = redis.call('ZCARD', TRASH),
  full = full,
  root = root(),
})
