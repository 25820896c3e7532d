"""Ask about a project, change nothing, and get JSON that fits a schema.

python examples/ask_for_json.py FOLDER
"""

import asyncio
import sys

import bosal

SCHEMA = {
    "type": "object",
    "properties": {"language": {"type": "string"}, "test_command": {"type": "string"}},
    "required": ["language", "test_command"],
}


async def main(folder: str) -> None:
    async with bosal.open_session(folder, mode="plan") as session:
        result = await session.run("Which language is this in, and how are its tests run?", output_schema=SCHEMA)
    if result.outcome != "done":
        sys.exit(result.message)
    print(f"{result.value['language']}: {result.value['test_command']}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
