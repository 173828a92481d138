// Serve runs the stand-in gateway as a process of its own, with one Bot, in
// SAND_DATA_ROOT. It prints a line when ready and ends with its input.
package main

import (
	"fmt"
	"io"
	"log"
	"os"

	"codex-grok-mcp/tests/internal/standin/gateway"
)

func main() {
	if _, err := gateway.Start(os.Getenv("SAND_DATA_ROOT"), gateway.Bot{ID: "ada", Name: "Ada"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
}
