-- Take back the jobs and tasks of a process that died, or of a worker that stopped, without waiting
-- for their leases to run out.
for _, id in ipairs(redis.call('ZRANGE', RUNNING, 0, -1)) do
  local holder = field(id, 'holder')
  if holder and holder:sub(1, #args.holder) == args.holder then
    if args.failure then fail(job_of(id), args.failure) else requeue(id, args.reason) end
  end
end
