-- Enter a blob among the result of a job that has succeeded, or else discard it.
local id, blob, size = args.id, args.span[1], args.span[3]
if field(id, 'status') ~= 'succeeded' then
  if args.folder then trash(args.folder) end -- the blob may have come after that was removed
  return
end

local spans, owner = cjson.decode(field(id, 'spans') or '{}'), field(id, 'owner')
local earlier, space = spans[args.name], args.folder and 'blobs' or 'memory'
if earlier and earlier[1] == blob then return end -- this is a repeat
if earlier or lack(space, owner, size, (room(space))) then
  return discard_blob(id, token_of(id), blob)
end
spans[args.name] = args.span
redis.call('HSET', job(id), 'spans', cjson.encode(spans))
charge(space, id, owner, held(space, id) + size)
