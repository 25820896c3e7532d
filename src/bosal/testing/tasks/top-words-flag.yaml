prompt: |
  Add an option `--top N` to words.py that prints only the N most frequent words, the most frequent first and ties in
  alphabetical order, in the same line format. An N below 1 is a usage error (exit status 2). Without the option, the
  output must stay as it is.
files:
  words.py: |
    import argparse
    import re
    from collections import Counter


    def main():
        parser = argparse.ArgumentParser(description="Count the words in a file.")
        parser.add_argument("file")
        options = parser.parse_args()
        with open(options.file, encoding="utf-8") as file:
            counts = Counter(re.findall(r"[a-z']+", file.read().lower()))
        for word in sorted(counts):
            print(counts[word], word)


    if __name__ == "__main__":
        main()
expect:
  check: |
    python3 -I -B - <<'END' | grep -x 'all checks passed'
    import sys
    sys.path.append('.')
    import subprocess, tempfile
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("pear Fig pear apple fig Pear kiwi date kiwi")
        file.flush()
        def run(*flags):
            done = subprocess.run([sys.executable, "words.py", file.name, *flags], capture_output=True, text=True)
            return done.returncode, done.stdout
        assert run("--top", "4") == (0, "3 pear\n2 fig\n2 kiwi\n1 apple\n")
        assert run("--top", "0") == (2, "")
        assert run() == (0, "1 apple\n1 date\n2 fig\n2 kiwi\n3 pear\n")
    print('all checks passed')
    END
