# Exit status 2 sends the model back to work.
if found=$(grep -rl --include='*.py' 'breakpoint()' .); then
    echo "Take the breakpoint out of $found." >&2
    exit 2
fi
