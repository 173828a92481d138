// Drives a server with the official TypeScript client, which rejects results
// that break the protocol or a tool's output schema, and prints what it got.
//
// Usage: node npmclient.js SERVER legacy|modern
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, era] = process.argv.slice(2);
const options = era === "modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
const client = new Client({ name: "interop", version: "1" }, options);
await client.connect(new StdioClientTransport({ command, env: process.env }));

const { tools } = await client.listTools();
const report = {
  version: client.getNegotiatedProtocolVersion(),
  tools: tools.map((tool) => tool.name),
  blank: await client.callTool({ name: "grok_ask", arguments: { prompt: " " } }),
  answer: await client.callTool({ name: "grok_ask", arguments: { prompt: "Say hello." } }),
  status: await client.callTool({ name: "grok_bridge_status", arguments: {} }),
};
report.preview = await client.callTool({ name: "grok_review", arguments: { preview: true } });
report.review = await client.callTool({ name: "grok_review", arguments: {} });
const job = { job_id: report.review.structuredContent.job_id };
report.consult = await client.callTool({
  name: "grok_consult",
  arguments: { question: "Why?", continue: job.job_id },
});
report.jobs = await client.callTool({ name: "grok_jobs", arguments: {} });
report.job = await client.callTool({ name: "grok_jobs", arguments: job });
report.cancel = await client.callTool({ name: "grok_cancel_job", arguments: job });
report.prompt = await client.getPrompt({ name: "consult", arguments: { question: "Why?" } });
await client.close();
console.log(JSON.stringify(report));
