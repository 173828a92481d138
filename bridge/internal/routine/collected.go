package routine

// Collected is Check without the relay: it reports only what this machine has stored.
// A wait stores progress notes as they come, so a caller can show them meanwhile.
func (c *BotMail) Collected(id string) (Outcome, error) { return c.outcome(id) }
