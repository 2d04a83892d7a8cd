-- Forget the folders that have been removed, and give some more to remove. Each is put off, not
-- forgotten, so that it comes again if its remover dies. Returns the time as text, and the folders.
for _, folder in ipairs(args.removed) do
  -- One that was trashed anew meanwhile may have been written to after its removal.
  if number(redis.call('ZSCORE', TRASH, folder)) == tonumber(args.taken_until) then
    redis.call('ZREM', TRASH, folder)
  end
end
local folders, time = due(TRASH, now, args.limit), after(args.seconds)
for _, folder in ipairs(folders) do redis.call('ZADD', TRASH, time, folder) end
return {string.format('%d', time), folders}
