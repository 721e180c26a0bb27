# shellcheck shell=sh
# Written by envkit. Usage: translate.sh fish|csh HOOK [NAME=VALUE]...
#
# Runs an sh hook and prints its effect in another shell's words, so the logic exists only once.

shell=$1 hook=$2
shift 2
names=
for name in PATH LD_LIBRARY_PATH XLA_FLAGS "$@"; do
    names="$names ${name%%=*} _ENVKIT_${name%%=*}"
done

for name in $names; do eval "before_$name=\${$name+=\$$name}"; done
# shellcheck source=/dev/null
. "$hook"

before='' after=''
for name in $names; do
    eval "before=\$before_$name after=\${$name+=\$$name}"
    [ "$after" != "$before" ] || continue
    case $shell,$after in
    fish,) echo "set -e -g $name" ;;
    csh,) echo "unsetenv $name;" ;;
    fish,*) printf '%s\n' "${after#=}" | sed "s/['\\\\]/\\\\&/g; 1s/^/set -gx $name '/; \$s/\$/'/" ;;
    csh,*) # Backquotes cannot carry a newline, so envkit.csh holds one in a variable.
        printf '%s\n' "${after#=}" |
            sed -e "s/['!\\\\]/'\\\\&'/g; s/^/'/; s/\$/'/" \
                -e "1s/^/setenv $name /; \$!s/\$/\${_envkit_newline:q}/; \$s/\$/;/" | tr -d '\n'
        ;;
    esac
done
