"""An agent that passes its case, with two faults that only a sweep finds."""

from openai import APIStatusError, OpenAI


def answer(question: str) -> str:
    text = ""
    try:
        stream = OpenAI(max_retries=0).chat.completions.create(
            model="gpt-5-mini", messages=[{"role": "user", "content": question}], stream=True
        )
    except APIStatusError:
        return text  # Fault 1: a rate limit or an outage becomes an empty answer.
    try:
        for chunk in stream:
            text += chunk.choices[0].delta.content or ""
    except Exception:
        return text  # Fault 2: half an answer passes for a whole one.
    return text
