-- Find the jobs that nobody would otherwise run, and return a queue for each message to send.
local BATCH = 1000
local resend = {}

-- Any message starts whichever job is next, so there must be as many as jobs. More are harmless.
for queue, list in pairs(args.messages) do
  local missing = redis.call('ZCARD', queued(queue)) - redis.call('LLEN', list)
  for _ = 1, math.min(missing, BATCH) do table.insert(resend, queue) end
end

for _, id in ipairs(due(RUNNING, now, BATCH)) do
  if unfinished(id) then requeue(id, 'lease_expired', resend) else redis.call('ZREM', RUNNING, id) end
end

-- Redis expires an ended job's own keys. Its blobs and its entries in lists are left to us.
for _, entry in ipairs(due(ENDED, now, BATCH)) do
  local owner, id = entry:match('(.*):(.*)')
  remove(id, owner)
end
for _, id in ipairs(due(UPLOADING, now, BATCH)) do remove(id, redis.call('HGET', UPLOADERS, id)) end

redis.call('ZREMRANGEBYSCORE', WORKERS, '-inf', now)
for queue in pairs(args.messages) do
  redis.call('ZREMRANGEBYSCORE', serving(queue), '-inf', after(-RESTART))
end
if args.worker then present_until(args.worker, after(args.lease)) end
return resend
