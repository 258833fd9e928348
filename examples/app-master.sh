#!/bin/sh
# Runs four tasks with curl and jq, and runs again any that is preempted or lost with its node.
# Usage: HEDDLE_URL=… HEDDLE_TOKEN=… sh app-master.sh
set -eu
apps=$HEDDLE_URL/v1/clusters/${HEDDLE_CLUSTER:-default}/apps
token=$HEDDLE_TOKEN

# Every call is safe to repeat. The token goes by standard input, where ps does not show it.
post() {
  echo "Authorization: Bearer $token" |
    curl --silent --show-error --fail --retry 20 --retry-connrefused --header @- \
      --header "Idempotency-Key: $key" --data "$2" "$apps$1"
}

key=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
app=$(post '' '{"name": "words"}')
id=$(printf %s "$app" | jq -r .id)
token=$(printf %s "$app" | jq -r .token)

seq=1 count=4 left=4 status=succeeded
reply=$(post "/$id/allocate" '{"seq": 1, "asks": [{"id": "tasks", "count": 4,
  "resources": {"cpu": 0.5}, "launch": {"command": ["printenv", "HEDDLE_CONTAINER"]}}]}')

while :; do
  changes=
  for end in $(printf %s "$reply" | jq -r '.events[] |
      select(.type == "finished" or .type == "rejected") | "\(.reason):\(.exitCode)"'); do
    case $end in
      exited:0) left=$((left - 1)) ;;
      preempted:* | drained:* | nodeLost:*)
        count=$((count + 1))
        changes=", \"seq\": $((seq + 1)), \"asks\": [{\"id\": \"tasks\", \"count\": $count}]" ;;
      *) status=failed; printf '%s\n' "$reply" >&2 ;;
    esac
  done
  [ "$left" -gt 0 ] && [ "$status" = succeeded ] || break
  cursor=$(printf %s "$reply" | jq .cursor)
  reply=$(post "/$id/allocate" "{\"ack\": $cursor, \"waitMs\": 20000 $changes}")
  seq=$(printf %s "$reply" | jq .seq)
done

post "/$id/finish" "{\"status\": \"$status\"}" >/dev/null
echo "$id $status"
[ "$status" = succeeded ]
