# The call comes as JSON on stdin. Exit status 2 denies it, and stderr tells the model why.
if grep -Eq 'git push.* (--force|-f)'; then
    echo "Never force a push. Rebase on the remote branch." >&2
    exit 2
fi
