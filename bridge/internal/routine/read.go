package routine

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
)

// Limits on a page, in bytes. They are those of the gateway's Bots.
const (
	replyBytes = 10 << 10
	pageBytes  = 48 << 10
	// minPiece is the least of a text that is worth showing.
	minPiece = 500
)

// A Page is messages, and the files that came with them.
type Page struct {
	wire.Snapshot
	Files []File
}

// An entry is one message of a conversation, from either side.
type entry struct {
	// name is "REQUEST_ID.ITEM", with no item for our own message.
	name          string
	speaker, text string
	at            time.Time
	files         []File
	offset        int // of text, in a piece of a cut one
}

func entriesOf(id string, replies []reply) (entries []entry) {
	for _, r := range replies {
		if r.Kind != mail.KindTaken {
			entries = append(entries, entry{name: id + "." + r.item, speaker: "bot", text: r.Text, at: r.Received, files: r.Files})
		}
	}
	return entries
}

// Read returns the latest of this workstation's mail with the Bot, or the rest
// of a cut message. A routine gives no view of the Bot's own chat.
func (c *BotMail) Read(ctx context.Context, args wire.ReadArgs) (Page, error) {
	// If mail cannot be collected, Read fails: old messages would pass for the latest.
	if args.RestCursor == "" && args.BeforeSequence == nil {
		if err := c.collectNow(ctx, collectLimit).err; err != nil {
			return Page{}, failure(ctx, err)
		}
	}
	var entries []entry
	for _, r := range c.store.requests(c.Name) {
		replies, err := c.store.replies(r.ID)
		if err != nil {
			return Page{}, err
		} else if r.State != Withdrawn || len(replies) > 0 {
			entries = append(entries, entry{name: r.ID + ".", speaker: "user", text: wire.Mask(plain.CleanText(r.Text), c.secrets), at: r.Created})
			entries = append(entries, entriesOf(r.ID, replies)...)
		}
	}
	if args.RestCursor != "" {
		return c.readRest(entries, args.RestCursor)
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	if before := args.BeforeSequence; before != nil {
		entries = slices.DeleteFunc(entries, func(e entry) bool { return e.at.UnixMicro() >= *before })
	}
	older := max(len(entries)-max(args.Limit, 1), 0)
	page := c.fit(entries[older:], wire.MaxTextBytes, pageBytes)
	if older > 0 && page.NextBeforeSequence == nil {
		page.NextBeforeSequence = new(entries[older].at.UnixMicro())
	}
	return page, nil
}

func (c *BotMail) readRest(entries []entry, cursor string) (Page, error) {
	for _, e := range entries {
		number, isIts := strings.CutPrefix(cursor, wire.RestPrefix+e.name+".")
		if offset, _ := strconv.Atoi(number); isIts && 0 < offset && offset < len(e.text) && utf8.RuneStart(e.text[offset]) {
			e.text, e.offset, e.files = e.text[offset:], offset, nil
			return c.fit([]entry{e}, wire.MaxTextBytes, pageBytes), nil
		}
	}
	return Page{}, wire.Fail(wire.CodeConfigInvalid, "The cursor is damaged, or belongs to another Bot. Use a rest_cursor from this Bot's messages.")
}

// fit makes a page of as many of the newest entries as fit in room, with each
// text cut to each bytes.
func (c *BotMail) fit(entries []entry, each, room int) Page {
	page := Page{Snapshot: wire.Snapshot{BotID: c.Name, Messages: []wire.Message{}}}
	for i, e := range slices.Backward(entries) {
		for _, f := range e.files {
			room -= len(f.Name) + len(f.Path)
		}
		if !c.uncut && room < minPiece && i < len(entries)-1 {
			page.Truncated, page.NextBeforeSequence = true, new(entries[i+1].at.UnixMicro())
			break
		}
		m := wire.Message{Speaker: e.speaker, Text: e.text, TimestampMS: new(e.at.UnixMilli())}
		if limit := min(each, max(room, minPiece)); !c.uncut && len(e.text) > limit {
			kept := strings.ToValidUTF8(e.text[:limit-len("…")], "")
			m.Text, m.RestCursor, page.Truncated = kept+"…", fmt.Sprintf("%s%s.%d", wire.RestPrefix, e.name, e.offset+len(kept)), true
		}
		if room -= len(m.Text); e.offset > 0 || plain.Trim(m.Text) != "" {
			page.Messages = slices.Insert(page.Messages, 0, m)
		}
		page.Files = slices.Concat(e.files, page.Files)
	}
	return page
}

// CopyFiles copies stored files into dir. A copy that is there already is used
// again, so that a repeated command does not fill the directory.
func CopyFiles(files []File, dir string) (copies []File, err error) {
	for _, f := range files {
		data, err := os.ReadFile(f.Path)
		if err != nil {
			return nil, wire.Fail(wire.CodeConfigInvalid, "The stored file "+f.Path+" cannot be read: "+private.Cause(err)+". Restore it, or ask the Bot for it again.")
		} else if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, unwritable(dir, err)
		}
		// Programs obey dot-files such as .envrc, and the user would not see one arrive.
		if strings.HasPrefix(f.Name, ".") {
			f.Name = mail.SafeName("file" + f.Name)
		}
		path := findCopy(dir, f.Name, data, copies)
		if path == "" {
			if path, err = mail.SaveFile(dir, mail.File{Name: f.Name, Data: data}); err != nil {
				return nil, unwritable(dir, err)
			}
		}
		copies = append(copies, File{filepath.Base(path), f.Size, path})
	}
	return copies, nil
}

// findCopy returns a file in dir that has data under name, perhaps numbered, and
// is not among used. It returns "" if there is none.
func findCopy(dir, name string, data []byte, used []File) string {
	ending := filepath.Ext(name[1:])
	numbered := regexp.MustCompile(`^` + regexp.QuoteMeta(strings.TrimSuffix(name, ending)) + `(-\d+)?` + regexp.QuoteMeta(ending) + `$`)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !numbered.MatchString(entry.Name()) || slices.ContainsFunc(used, func(f File) bool { return f.Path == path }) {
			continue
		} else if there, err := private.Read(path, len(data)); err == nil && bytes.Equal(there, data) {
			return path
		}
	}
	return ""
}
