import pytest

from bosal.core.errors import ToolError
from bosal.workspace.damage import refuse_damage

BEFORE = "".join(f"line {number}\n" for number in range(9))
OMISSIONS = """\
# ... rest of the file unchanged ...
    // ... existing code ...
// ...
/* ... */
// rest of the code remains the same
# Rest of the file
# (other methods unchanged)
// Other methods remain the same.
// ... keep existing code (the handlers)
// ...existing imports
# … remaining 28 functions …
<!-- ... rest of the page ... -->
<!-- rest of the content stays the same -->
{/* ... other components ... */}
{# ... as before ... #}
-- ... existing tables ...
;; ... rest of the config
% ... remaining sections unchanged
' ... rest of the module ...
REM ... unchanged
(* ... other functions ... *)
{- existing code here -}
! ... other subroutines ...
function total(items) { /* unchanged */ }
class Cart { /* ... */ }
pass  # ... existing implementation ...
# Helpers omitted for brevity
// [previous code goes here]
# everything else stays the same
[Rest of the document unchanged]
... rest of the file ...
# ... 其余代码保持不变 ...
// 其他代码不变
// ... Rest der Datei ..."""
ORDINARY = """\
...
    def area(self) -> float: ...
x = grid[..., 0]  # the rest is padding
  ...rest,
  ...existing
  ...other, content
[...rest]
const { id, ...unchanged } = props;
func Sum(rest ...int) int {
template <typename... Rest>
case 1 ... 9:
print("# ... rest of the file unchanged ...")
log("Loading the rest of the file...")
url = "https://example.com/#rest"
# Other methods
// Existing code relies on this order.
// existing users get a discount...
# Read the rest of the file.
# The original file is unchanged.
# Other fields are unchanged.
return value  # unchanged
sizes = [1, 2, 4]  # ...
# ... and leave the input unchanged
# ... but only if it is safe ...
// ... other threads may have changed it
/* ... the rest of the bytes are padding */
# Existing callers name the base class here.
if char == '(':  # (...+...)
// Wait for it...
-- Keep existing rows
; remaining bytes
% The rest of the proof is the same.
#include <rest.h>
#define LOG(...)
--rest-of-file
* Other methods unchanged
- The rest of the code is unchanged.
The rest of the file is unchanged.
And the rest... is history.
"... and so on ..."
Loading...
(see the previous section)
<p>More content here</p>
# 其他线程可能修改它
// Der Rest der Datei wird später gelesen.
# ==========
# .........."""


@pytest.mark.parametrize("remark", OMISSIONS.splitlines())
def test_a_remark_in_place_of_lines_is_refused(remark):
    with pytest.raises(ToolError, match="seems to stand for lines"):
        refuse_damage("a", BEFORE, f"line 0\r\n{remark}\r\n")


@pytest.mark.parametrize("line", ORDINARY.splitlines())
def test_ordinary_code_and_prose_may_replace_lines(line):
    assert refuse_damage("a", BEFORE, f"line 0\n{line}\n") is None


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "", "# ... existing code ...\n"),
        ("a.py", BEFORE, BEFORE + "# ... existing code ...\n"),
        ("a.py", BEFORE + "# ... existing code ...\n", "    # ... existing code ...\n"),
        ("a.md", BEFORE, "Add this:\n```js\n// ... existing code ...\nrun()\n```\n"),
    ],
    ids=["a new file", "nothing is lost", "it was there", "an example"],
)
def test_a_remark_that_stands_for_no_lost_lines_is_allowed(name, before, after):
    assert refuse_damage(name, before, after) is None
