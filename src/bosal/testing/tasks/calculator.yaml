prompt: |
  Implement evaluate in calc.py, as its docstring describes. Write a parser: do not use eval, exec, compile or ast.
files:
  calc.py: |
    def evaluate(text):
        """The value of an arithmetic expression.

        It has decimal numbers such as 2 and 0.5, brackets, unary minus, and + - * / with the usual precedence, each
        grouping to the left. Spaces may stand between any two of these. Anything else raises ValueError, and so does a
        division by zero.
        """
        raise NotImplementedError
expect:
  check: |
    python3 -I -B - <<'END' | grep -x 'all checks passed'
    import sys
    sys.path.append('.')
    def raises(kind, function, *arguments):
        try:
            function(*arguments)
        except kind:
            return True
        return False

    import ast
    import calc
    tree = list(ast.walk(ast.parse(open("calc.py").read())))
    used = {node.id for node in tree if isinstance(node, ast.Name)}
    used |= {node.module for node in tree if isinstance(node, ast.ImportFrom)}
    used |= {node.name for node in tree if isinstance(node, ast.alias)}
    assert not used & {"eval", "exec", "compile", "ast"}
    cases = {"2+3*4": 14, " ( 2+3 ) *4 ": 20, "10-4-3": 3, "8/4/2": 1, "-(1.5+0.5)*-2": 4, "2--3": 5, "7/2": 3.5}
    for text, value in cases.items():
        assert calc.evaluate(text) == value, text
    for text in ("", "1+", "(1", "1)", "1 2", "2**3", "1/0", "x", "()", "1.2.3"):
        assert raises(ValueError, calc.evaluate, text), text
    print('all checks passed')
    END
