#!/bin/sh
# Stands first on PATH in the sandbox. Git carries on past a file that it cannot replace, which leaves half of a
# checkout. So before a command rewrites the work tree, this works out whether it would touch a read-only path.
#
# Beside it lie `trees`, the work trees to check, and `writable` and `kept`, which hold regular expressions.

set -f
real=''
IFS=:
for folder in $PATH; do
  case $folder in *.bosal-git) continue ;; esac
  [ -f "$folder/git" ] && [ -x "$folder/git" ] && real=$folder/git && break
done
unset IFS
[ "$real" ] || { echo "git: not found" >&2; exit 127; }

# A shell has no lists. Each word gets a variable, and a list is the text that `eval` turns back into the words.
words=0 globals='' action='' rest='' revisions='' paths='' options=' '
add() {
  words=$((words + 1))
  eval "word$words=\$2; $1=\"\$$1 \\\"\\\$word$words\\\"\""
}
git() { eval "\"\$real\" $globals \"\$@\""; }
has() { for each; do case $options in *" $each "*) return 0 ;; esac; done; return 1; }
is_commit() { git rev-parse -q --verify "$1^{commit}" >/dev/null; }
differ() { git diff --name-only -z --no-renames --no-relative --no-ext-diff --ignore-submodules "$@"; }
touched() { git log --name-only -z --no-renames --no-relative --no-show-signature --format= "$@"; }
stored() { cat "$(git rev-parse --path-format=absolute --git-path "$1")"; }

split_line() {
  while [ $# -gt 0 ]; do
    case $1 in
      -C | -c | --git-dir | --work-tree | --namespace) add globals "$1" && add globals "$2" && shift ;;
      -*) add globals "$1" ;;
      *) action=$1 && shift && break ;;
    esac
    [ $# = 0 ] || shift
  done
  case $action in
    checkout | switch | restore | reset | merge | pull | rebase | cherry-pick | revert | stash | bisect | worktree | clean) ;;
    '' | status | add | commit | diff | log | show | rev-parse | ls-files | config | describe | cat-file) return 1 ;;
    *)
      expansion=$(git config "alias.$action" 2>/dev/null) && [ $((aliases += 1)) -lt 10 ] || return 1
      split_line $expansion "$@"
      return
      ;;
  esac
  for each; do add rest "$each"; done
}

split_arguments() {
  list=revisions
  while [ $# -gt 0 ]; do
    [ $list = paths ] && { add paths "$1"; shift; continue; }
    options="$options${1%%=*} "
    case $action:$1 in
      *:--) list=paths ;;
      *:-) add revisions '@{-1}' ;;
      *:--onto=* | restore:--source=*) source=${1#*=} ;;
      *:--onto | restore:--source | restore:-s) source=$2 && shift ;;
      checkout:-[bB] | checkout:-[!-]*[bB] | switch:-[cC] | switch:-[!-]*[cC] | switch:--*create | *:--orphan) shift ;;
      merge:-[mFsX] | pull:-[sX] | rebase:-[sXx] | cherry-pick:-[mX] | revert:-[mX] | stash:-m | stash:-[!-]*m) shift ;;
      *:--message | *:--strategy | *:--strategy-option | *:--exec | *:--mainline | *:--depth) shift ;;
      *:--*) ;;
      *:-*) options="$options$(printf %s "${1#-}" | sed 's/./-& /g')" ;;
      *) add revisions "$1" ;;
    esac
    [ $# = 0 ] || shift
  done
}

# Each of these prints the paths that would be written or removed, from the top of the work tree.

by_checkout() {
  if [ $# -gt 0 ] && is_commit "$1"; then
    target=$1 && shift
  elif [ $# = 1 ] && [ -z "$paths" ] && target=$(git for-each-ref --count=1 --format='%(refname)' "refs/remotes/*/$1") &&
    [ "$target" ]; then
    shift
  else
    target=''
  fi
  if [ $# -gt 0 ] || [ "$paths" ]; then
    eval "differ $([ "$target" ] && echo '"$target"') -- \"\$@\" $paths"
  elif [ $action = switch ] && has --orphan; then
    git ls-files -z --full-name :/
  elif has -f --force --discard-changes; then
    differ "${target:-HEAD}" --
  else
    differ HEAD "${target:-HEAD}" --
  fi
}

by_merge() {
  [ $# -gt 0 ] || set -- '@{upstream}'
  for each; do differ "HEAD...$each" -- || differ HEAD "$each" --; done
}

by_rebase() {
  upstream=${1:-'@{upstream}'} branch=${2:-HEAD}
  has --root && touched "${1:-HEAD}" -- && return
  differ HEAD "$branch" --
  ! has -i --interactive -f --force-rebase && [ -z "$source" ] && git merge-base --is-ancestor "$upstream" "$branch" && return
  differ HEAD "${source:-$upstream}" --
  touched "$upstream..$branch" --
}

by_pull() {
  git fetch -q "$@" </dev/null || return
  by_merge FETCH_HEAD
  has --no-rebase --ff-only && return
  rebases=$(git config "branch.$(git branch --show-current).rebase" || git config pull.rebase)
  if has -r --rebase || [ "${rebases:-false}" != false ]; then by_rebase FETCH_HEAD; fi
}

by_stash() {
  case $1 in
    pop | apply) git stash show --name-only -z --no-renames --no-relative --include-untracked ${2:+"$2"} ;;
    branch) differ HEAD "${3:-"stash@{0}"}" -- ;;
    list | show | drop | clear | create | store) ;;
    *)
      case $1 in push) shift ;; save) set -- ;; esac
      eval "set -- \"\$@\" $paths"
      [ $# -gt 0 ] || set -- :/
      differ HEAD -- "$@"
      if has -a --all; then git ls-files -zo --full-name -- "$@"; fi
      if has -u --include-untracked; then git ls-files -zo --full-name --exclude-standard -- "$@"; fi
      ;;
  esac
}

by_bisect() {
  case $1 in
    log | terms | view | visualize | help) ;;
    reset) differ HEAD "${2:-$(stored BISECT_START)}" -- ;;
    *)
      [ "$1" = run ] && set -- run
      shift
      set -- "$@" HEAD $(git for-each-ref --format='%(objectname)' refs/bisect)
      touched -m "$@" "^$(git merge-base --octopus "$@")" --
      ;;
  esac
}

changes() {
  if has --abort; then
    differ "$(stored rebase-merge/orig-head || stored rebase-apply/orig-head || stored sequencer/head || echo HEAD)" --cached --
  elif has --continue --skip; then
    has --skip && differ HEAD --
    set -- $({ stored rebase-merge/git-rebase-todo || stored sequencer/todo | sed 1d; } | awk '/^[a-z]+ [0-9a-f]+ / { print $2 }')
    [ $# = 0 ] || touched --no-walk "$@" --
  elif ! has --quit --edit-todo --show-current-patch --help -h; then
    case $action in
      checkout | switch) by_checkout "$@" ;;
      restore)
        has -S --staged && ! has -W --worktree && return
        has -S --staged && source=${source:-HEAD}
        eval "differ $([ "$source" ] && echo '"$source"') -- \"\$@\" $paths"
        ;;
      reset)
        if has --hard; then differ "${1:-HEAD}" --; fi
        if has --merge --keep; then differ --cached "${1:-HEAD}" --; fi
        ;;
      cherry-pick | revert) touched --no-walk -m "$@" -- ;;
      *) "by_$action" "$@" ;;
    esac
    if has --autostash; then differ HEAD --; fi
  fi
}

first_read_only() {
  eval "split_arguments $rest"
  # Saving a branch's upstream comes after the files are changed, and git stops there if it cannot.
  if has -t --track; then
    case $action in checkout | switch) git rev-parse --path-format=absolute --git-path config && return ;; esac
  fi
  if [ $action = worktree ]; then
    eval "set -- $revisions"
    [ "$1" = remove ] && changed=$(git -C "$2" rev-parse --path-format=absolute --git-path commondir)
  else
    changed=$(eval "changes $revisions" | tr '\0' '\n' | top=$top awk 'NF { print ENVIRON["top"] "/" $0 }')
  fi
  [ "$changed" ] || return
  printf '%s\n' "$changed" | LC_ALL=C grep -Evf "${0%/*}/writable" ||
    printf '%s\n' "$changed" | LC_ALL=C grep -Ef "${0%/*}/kept"
}

# A placeholder hides from git behind a read-only .gitignore, which -x and -X would fail to remove.
clean_around_placeholders() {
  eval "split_arguments $rest"
  has -x -X || return
  spared='' sign=$(has -X && echo '!') IFS='
'
  for file in $(git ls-files -zo --full-name ':/*/.gitignore' | tr '\0' '\n'); do
    [ -w "$top/$file" ] || add spared "--exclude=$sign/$file"
  done
  eval "exec \"\$real\" $globals clean $spared $rest"
}

aliases=0 source='' changed=''
if split_line "$@" && top=$(git rev-parse --show-toplevel 2>/dev/null) && grep -qxFe "$top" "${0%/*}/trees"; then
  [ "$action" = clean ] && { clean_around_placeholders; exec "$real" "$@"; }
  blocked=$(first_read_only 2>/dev/null </dev/null | head -n 1)
  if [ "$blocked" ]; then
    printf 'git: nothing was changed, since %s is read-only here.\n' "$blocked" >&2
    exit 1
  fi
  case $action in checkout | switch) set -- -c branch.autoSetupMerge=false "$@" ;; esac
fi
exec "$real" "$@"
