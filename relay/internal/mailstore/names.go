package mailstore

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"time"

	"codex-grok-mcp/relay/mailbox"
)

// Version 1 of the format is one flat directory, which holds two kinds of file:
//
//	v1/CHANNEL.DIRECTION.BOX.ID.ORDER.EXPIRES[.CLAIM]   a complete item
//	v1/upload.RANDOM                                    an unfinished one
//
// ORDER counts up within a mailbox, so the order does not depend on the clock.
// EXPIRES is in Unix milliseconds. No name has a capital letter, so names stay
// distinct on a file system that ignores case. Another format must use another
// directory, where this version will not touch it.
const formatDirectory = "v1"

const (
	hexField    = `([0-9a-f]{32})`
	numberField = `([1-9][0-9]{0,17})`
)

var uploadPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^upload\.` + hexField + `$`)
})

var itemPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^` + hexField + `\.(to-bot|to-workstation)\.` +
		hexField + `\.` + hexField + `\.` + numberField + `\.` + numberField +
		`(?:\.` + hexField + `)?$`)
})

func newUploadName() string {
	random := make([]byte, 16)
	rand.Read(random)
	return fmt.Sprintf("upload.%x", random)
}

func isUploadName(name string) bool { return uploadPattern().MatchString(name) }

func itemName(address Address, it *item) string {
	name := fmt.Sprintf("%s.%s.%s.%s.%d.%d",
		address.Channel, address.Direction, it.Box, it.ID, it.order, it.expires.UnixMilli())
	if it.claim != "" {
		name += "." + it.claim
	}
	return name
}

// parseItemName is the inverse of itemName. The item's size is left at zero.
func parseItemName(name string) (Address, *item, bool) {
	fields := itemPattern().FindStringSubmatch(name)
	if fields == nil {
		return Address{}, nil, false
	}
	// The pattern admits only numbers that fit.
	order, _ := strconv.ParseInt(fields[5], 10, 64)
	expires, _ := strconv.ParseInt(fields[6], 10, 64)
	return Address{fields[1], mailbox.Direction(fields[2])}, &item{
		Key:     Key{Box: fields[3], ID: fields[4]},
		order:   order,
		expires: time.UnixMilli(expires),
		claim:   fields[7],
	}, true
}
