-- Say whether a job may be made, before its files are stored. If it may, its id is on record from
-- here on: its room is promised to no other, and the files of a request that dies are removed.
local id, record, owner = args.id, args.record, args.record.owner
local FRESH = 2 -- seconds in which those who waited for a drawing start to download it

local function lacking(space, free) return lack(space, owner, args.needs[space], free) end

-- Kept drawings can be drawn again, so they give way, oldest first.
local function make_room(space, free)
  if not lacking(space, free) then return end
  for _, drawing in ipairs(redis.call('ZRANGE', drawings(owner), 0, 999)) do
    if tonumber(field(drawing, 'ended_at') or now) < after(-FRESH) then
      free = free + held(space, drawing)
      remove(drawing, owner)
      if not lacking(space, free) then return end
    end
  end
  return lacking(space, free)
end

-- Unless the owner deletes a job first. One that is unfinished will give back its reserve.
local function seconds_to_room()
  local first, last = redis.call('ZRANGE', owned(owner), 0, 0)[1], redis.call('ZRANGE', owned(owner), -1, -1)[1]
  if not first or unfinished(first) or unfinished(last) then return 5 end
  return (number(field(first, 'expires_at')) - now) / 1e6
end

end_upload(id) -- in case this is a repeat
local verdict = objection()
if verdict then return verdict end

for space, need in pairs(args.needs) do
  local free, limit = room(space)
  if need > limit then return refuse(space .. '_too_small') end
  local reason = make_room(space, free)
  if reason and not record.subject then
    return refuse(reason, reason == 'share_full' and seconds_to_room() or nil)
  end
  -- However full the store, results can be fetched: one drawing at a time may use the headroom.
  if reason and redis.call('EXISTS', drawings(owner)) == 1 then return refuse('drawings_full', FRESH) end
end

redis.call('ZADD', UPLOADING, after(args.seconds), id)
redis.call('HSET', UPLOADERS, id, owner)
for space, need in pairs(args.needs) do charge(promised(space), id, owner, need) end
if not args.needs.blobs then return {'admitted', {}} end
charge('blobs', id, owner, 0)
return {'admitted', {}, root(), held('blobs', 'all')}
