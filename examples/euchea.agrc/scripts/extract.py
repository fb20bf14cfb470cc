# ruff: noqa: F821  (`reply` is the node's input)
fenced = [block.partition("\n")[2] for block in reply.split("```")[1::2]]
programs = [text for text in fenced or [reply] if "main(" in text.replace(" ", "")]
if not programs:
    raise ValueError("the reply has no C++ program")
result = programs[-1].strip() + "\n"
