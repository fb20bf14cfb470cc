// Reads a text from standard input, prints its summary, and saves that too.
import { readFileSync, writeFileSync } from "node:fs";

const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
  method: "POST",
  headers: {
    authorization: `Bearer ${process.env.OPENAI_API_KEY}`,
    "content-type": "application/json",
  },
  body: JSON.stringify({
    model: "gpt-5-mini",
    messages: [
      { role: "system", content: "Summarise the text in one sentence." },
      { role: "user", content: readFileSync(0, "utf8").trim() },
    ],
  }),
});
if (!response.ok) throw new Error(`The provider answered ${response.status}.`);
const summary = (await response.json()).choices[0].message.content;
writeFileSync("summary.txt", summary);
console.log(summary);
