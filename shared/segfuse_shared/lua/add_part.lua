-- Store a part that a helping worker generated. It needs no lease: a part is the same whoever
-- generates it.
if field(args.id, 'status') == 'running' then store_parts(args.id) end
