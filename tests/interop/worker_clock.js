// The Worker, plus routes that move its clock and look into a channel's storage.
import worker, { Relay as Unobserved } from "./index.js";

const realNow = Date.now;
let ahead = 0;
Date.now = () => realNow() + ahead;

export class Relay extends Unobserved {
  // The runtime keeps the real time, so an alarm that is due by ours is brought forward.
  async inspect() {
    const { storage } = this.ctx;
    const alarm = await storage.getAlarm();
    if (alarm !== null && alarm > realNow() && alarm <= Date.now()) await storage.setAlarm(realNow());
    const tables = storage.sql.exec("SELECT name FROM sqlite_master WHERE name NOT GLOB '_cf_*'").toArray();
    const parts = tables.length > 0 ? storage.sql.exec("SELECT count(*) AS n FROM parts").one().n : 0;
    return `${tables.length} tables, ${parts} parts, alarm ${alarm !== null}`;
  }

  setVersion(version) {
    this.ctx.storage.sql.exec("UPDATE format SET version = ?", version);
  }

  // No test can fill an account, so adding a part fails in SQLite's words.
  setFull(full) {
    const { sql } = this.ctx.storage;
    const { exec } = Object.getPrototypeOf(sql);
    sql.exec = (query, ...values) => {
      if (full && query.startsWith("INSERT INTO parts")) {
        throw new Error("database or disk is full: SQLITE_FULL");
      }
      return exec.call(sql, query, ...values);
    };
  }
}

export default {
  async fetch(request, env) {
    const [, route, value, channel] = new URL(request.url).pathname.split("/");
    switch (route) {
      case "advance":
        ahead += Number(value);
        return new Response();
      case "inspect":
        return new Response(await env.RELAY.getByName(value).inspect());
      case "version":
        return new Response(await env.RELAY.getByName(channel).setVersion(Number(value)));
      case "full":
        return new Response(await env.RELAY.getByName(channel).setFull(value === "true"));
      default:
        return worker.fetch(request, env);
    }
  },
};
