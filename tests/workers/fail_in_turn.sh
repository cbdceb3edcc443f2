#!/bin/bash
# fail_in_turn.sh PERIOD: uses what a launcher offers, and then one rank fails, a
# different one in a different way each time. Every PERIODth attempt is of puppets.
attempt=$TORCHELASTIC_RESTART_COUNT

echo "attempt $attempt"
# A store client's greeting and a ping, beside a connection that stays silent.
exec 3<>"/dev/tcp/$MASTER_ADDR/$MASTER_PORT" 4<>"/dev/tcp/$MASTER_ADDR/$MASTER_PORT"
printf '\x00\xce\xf7\x85\x3c\x0dping' >&3
read -r -N 4 -u 3 echoed
[[ $echoed == ping ]] || touch "broken-store-$attempt"
rankctl barrier || touch "broken-barrier-$attempt"

((attempt == 0 || attempt % $1)) || exec python3 -E puppet.py
# An elastic run would set a node aside that failed twice in a row.
((attempt % GROUP_WORLD_SIZE == GROUP_RANK && attempt % 2 == LOCAL_RANK)) || exec sleep 900
((attempt % 23)) || exec python3 puppet.py "fail:attempt $attempt"
((attempt % 5)) || kill -KILL $$
((attempt % 7)) || setsid --fork sleep 900
exit 1
