package mailbox_test

import (
	"encoding/json"
	"fmt"
	"log"

	"codex-grok-mcp/relay/mailbox"
)

// A receiver decodes a box's listing, and works out how many parts to download.
func ExampleListing() {
	const body = `{
		"revision": "R1",
		"items": [{"id": "000102030405060708090a0b0c0d0e0f", "size": 1200000}]
	}`
	var listing mailbox.Listing
	if err := json.Unmarshal([]byte(body), &listing); err != nil {
		log.Fatal(err)
	}
	for _, item := range listing.Items {
		parts := (item.Size + mailbox.PartSize - 1) / mailbox.PartSize
		fmt.Printf("%s has %d parts\n", item.ID, parts)
	}
	// Output: 000102030405060708090a0b0c0d0e0f has 3 parts
}
