// The Worker, plus a line of output whenever the runtime builds a channel's
// object. A second line for one channel shows that it had hibernated.
import { Relay as Unobserved } from "./index.js";

export { default } from "./index.js";

export class Relay extends Unobserved {
  constructor(ctx, env) {
    super(ctx, env);
    console.log(`built ${ctx.id}`);
  }
}
