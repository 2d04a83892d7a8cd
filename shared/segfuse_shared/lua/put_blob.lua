-- Store the chunks of a blob in Redis, if its writer still may. So here no blob outlasts its job.
local id, is_input = args.id, args.writer == 'inputs'
local is_task = redis.call('SISMEMBER', writers(id), args.writer) == 1
if is_input and not redis.call('ZSCORE', UPLOADING, id) then return end
local is_addition = field(id, 'status') == 'succeeded' and token_of(id) == args.writer
if not (is_input or is_task or is_addition or holds_lease(id, args.writer)) then return end
for i = 2, #ARGV, 2 do
  redis.call('HSET', job(id) .. (is_input and ':inputs' or ':arrays'), ARGV[i], ARGV[i + 1])
end
