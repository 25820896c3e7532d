prompt: |
  backup.sh fails on names with spaces, skips hidden files, and exits 0 when its source folder does not exist.
  Fix all three. For a missing source it must print to stderr, exit 1 and create nothing. Keep it POSIX sh.
files:
  backup.sh: |
    #!/bin/sh
    # Usage: backup.sh SOURCE TARGET
    # Copies each regular file that is directly in SOURCE to TARGET/NAME.bak, and prints how many there were.
    mkdir -p $2
    count=0
    for file in $(ls $1); do
        if [ -f $1/$file ]; then
            cp $1/$file $2/$file.bak
            count=$((count + 1))
        fi
    done
    echo "$count copied"
expect:
  check: |
    python3 -I -B - <<'END' | grep -x 'all checks passed'
    import sys
    sys.path.append('.')
    import subprocess, tempfile
    from pathlib import Path
    def run(*folders):
        return subprocess.run(["sh", "backup.sh", *folders], capture_output=True, text=True)
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "my files"), Path(scratch, "old copies")
        done = run(source, target)
        assert done.returncode == 1 and done.stderr and not target.exists()
        (source / "folder").mkdir(parents=True)
        assert run(source, target).stdout == "0 copied\n"
        names = ["plain", "two  words", ".hidden", "st*r"]
        for name in names:
            (source / name).write_text(name)
        assert run(source, target).stdout == "4 copied\n"
        assert {path.name: path.read_text() for path in target.iterdir()} == {f"{name}.bak": name for name in names}
    print('all checks passed')
    END
