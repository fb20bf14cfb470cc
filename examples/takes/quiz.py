"""Answers a question with a model that samples, so that no two takes need agree."""

import os

from openai import OpenAI


def answer(question: str) -> str:
    completion = OpenAI().chat.completions.create(
        model="smollm2-135m",
        messages=[{"role": "user", "content": question}],
        temperature=float(os.environ["TEMPERATURE"]),
        max_tokens=12,
    )
    return completion.choices[0].message.content or ""
