-- Those of some commands that this user may not run. It needs no prelude, which may itself fail.
local forbidden = {}
for _, command in ipairs(cjson.decode(ARGV[1])) do
  if not redis.acl_check_cmd(unpack(command)) then table.insert(forbidden, table.concat(command, ' ')) end
end
return forbidden
