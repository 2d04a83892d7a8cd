-- Find the jobs that nobody would otherwise run.
local BATCH = 1000

-- Any message starts whichever job is next, so there must be as many as jobs. More are harmless.
for _, queue in ipairs(args.queues) do
  local missing = redis.call('ZCARD', queued(queue)) - redis.call('LLEN', messages(queue))
  for _ = 1, math.min(missing, BATCH) do send_message(queue) end
end

for _, id in ipairs(due(RUNNING, now, BATCH)) do
  if unfinished(id) then requeue(id, 'lease_expired') else redis.call('ZREM', RUNNING, id) end
end

-- Redis expires an ended job's own keys. Its blobs and its entries in lists are left to us.
for _, entry in ipairs(due(ENDED, now, BATCH)) do
  local owner, id = entry:match('(.*):(.*)')
  remove(id, owner)
end
for _, id in ipairs(due(UPLOADING, now, BATCH)) do remove(id, redis.call('HGET', UPLOADERS, id)) end

redis.call('ZREMRANGEBYSCORE', WORKERS, '-inf', now)
for _, queue in ipairs(args.queues) do
  redis.call('ZREMRANGEBYSCORE', serving(queue), '-inf', after(-RESTART))
end
if args.worker then present_until(args.worker, after(args.lease)) end
