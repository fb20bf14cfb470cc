import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

const orders = [];
const reply = await generateText({
  model: openai("gpt-4o"),
  system: `You sell ${process.env.SHOP_GOODS ?? "tea"}.`,
  prompt: await text(process.stdin),
  stopWhen: stepCountIs(10),
  tools: {
    create_order: tool({
      description: "Create an order.",
      inputSchema: z.object({ item: z.string() }),
      execute: () => {
        orders.push(randomUUID());
        return `created order ${orders.at(-1)}`;
      },
    }),
    get_order: tool({
      description: "Look up an order.",
      inputSchema: z.object({ order_id: z.string() }),
      execute: ({ order_id }) => `status: ${orders.includes(order_id) ? "shipped" : "unknown"}`,
    }),
  },
});
console.log(reply.text);
