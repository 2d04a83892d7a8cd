-- End an attempt: with a failure, with the job's result, with a round of tasks, or as a task that
-- is done. False if it had lost its lease.
local id, token = job_of(args.id), args.token
if not holds_lease(args.id, token) then
  local has_succeeded = field(id, 'status') == 'succeeded' and field(id, 'token') == token
  if has_succeeded or redis.call('SISMEMBER', writers(id), token) == 1 then return true end
  -- Its blobs may have arrived after their folder was removed.
  if args.folder then trash(field(id, 'id') and args.folder .. '/' .. token or args.folder) end
  return false
end
if args.failure then
  fail(id, args.failure)
  return true
end

store_parts(id)
commit_files(id, args.files)
local task = field(args.id, 'name')
if task then forget_task(args.id) end
if args.result then
  redis.call('HSET', job(id), 'result', args.result, 'spans', args.spans, 'extent', args.extent,
    'progress', 1, 'token', token)
  redis.call('HINCRBY', job(id), 'stored', args.stored)
  for name, amount in pairs(args.counts) do redis.call('HINCRBYFLOAT', COUNTS, name, amount) end
  end_job(id, 'succeeded')
  return true
end

if args.round then
  redis.call('ZREM', RUNNING, id)
  redis.call('HDEL', job(id), 'token', 'holder')
  redis.call('SADD', writers(id), token)
  open_round(id, args.round)
else
  count_done(id, task)
end
announce(id)
offer(id)
return true
