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

// Limits on a page, in bytes. They match the limits for the gateway's Bots.
const (
	replyBytes = 10 << 10
	pageBytes  = 48 << 10
	// minPiece is the shortest that a text is cut to.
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
	offset        int // where text starts in the whole message, if this is a later piece
}

// entriesOf returns the entries for a message's replies. A "taken" note has none.
func entriesOf(id string, replies []reply) (entries []entry) {
	for _, r := range replies {
		if r.Kind != mail.KindTaken {
			entries = append(entries, entry{
				name: id + "." + r.item, speaker: "bot",
				text: r.Text, at: r.Received, files: r.Files,
			})
		}
	}
	return entries
}

// Read returns the latest of this workstation's mail with the Bot, or the rest
// of a cut message. A routine gives no view of the Bot's own chat.
func (c *BotMail) Read(ctx context.Context, args wire.ReadArgs) (Page, error) {
	// The latest page must fail if mail cannot be collected, or old messages would pass
	// for the newest.
	if args.RestCursor == "" && args.BeforeSequence == nil {
		if err := c.collectNow(ctx, collectLimit).err; err != nil {
			return Page{}, toWireError(ctx, err)
		}
	}
	var entries []entry
	for _, r := range c.store.requests(c.Name) {
		replies, err := c.store.replies(r.ID)
		if err != nil {
			return Page{}, err
		} else if r.State != Withdrawn || len(replies) > 0 {
			text := wire.Mask(plain.CleanText(r.Text), c.secrets)
			ours := entry{name: r.ID + ".", speaker: "user", text: text, at: r.Created}
			entries = append(entries, ours)
			entries = append(entries, entriesOf(r.ID, replies)...)
		}
	}
	if args.RestCursor != "" {
		return c.readRest(entries, args.RestCursor)
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	if before := args.BeforeSequence; before != nil {
		tooNew := func(e entry) bool { return e.at.UnixMicro() >= *before }
		entries = slices.DeleteFunc(entries, tooNew)
	}
	older := max(len(entries)-max(args.Limit, 1), 0)
	page := c.fitPage(entries[older:], wire.MaxTextBytes, pageBytes)
	if older > 0 && page.NextBeforeSequence == nil {
		page.NextBeforeSequence = new(entries[older].at.UnixMicro())
	}
	return page, nil
}

// readRest returns the piece of a message that a rest cursor points to. The cursor is
// wire.RestPrefix, the entry's name, a dot and an offset in bytes.
func (c *BotMail) readRest(entries []entry, cursor string) (Page, error) {
	for _, e := range entries {
		number, matches := strings.CutPrefix(cursor, wire.RestPrefix+e.name+".")
		offset, _ := strconv.Atoi(number)
		if matches && 0 < offset && offset < len(e.text) && utf8.RuneStart(e.text[offset]) {
			e.text, e.offset, e.files = e.text[offset:], offset, nil
			return c.fitPage([]entry{e}, wire.MaxTextBytes, pageBytes), nil
		}
	}
	return Page{}, wire.Fail(wire.CodeConfigInvalid,
		"The cursor is damaged, or belongs to another Bot. "+
			"Use a rest_cursor from this Bot's messages.")
}

// fitPage makes a page of the newest entries that fit in room bytes, and cuts each text
// to textLimit bytes. The newest entry is always included. With wholeReplies, neither
// limit applies.
func (c *BotMail) fitPage(entries []entry, textLimit, room int) Page {
	page := Page{Snapshot: wire.Snapshot{BotID: c.Name, Messages: []wire.Message{}}}
	for i, e := range slices.Backward(entries) {
		for _, f := range e.files {
			room -= len(f.Name) + len(f.Path)
		}
		if !c.wholeReplies && room < minPiece && i < len(entries)-1 {
			page.Truncated, page.NextBeforeSequence = true, new(entries[i+1].at.UnixMicro())
			break
		}
		m := wire.Message{Speaker: e.speaker, Text: e.text, TimestampMS: new(e.at.UnixMilli())}
		limit := min(textLimit, max(room, minPiece))
		if !c.wholeReplies && len(e.text) > limit {
			kept := strings.ToValidUTF8(e.text[:limit-len("…")], "")
			m.Text, page.Truncated = kept+"…", true
			m.RestCursor = fmt.Sprintf("%s%s.%d", wire.RestPrefix, e.name, e.offset+len(kept))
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
			return nil, wire.Fail(wire.CodeConfigInvalid,
				"The stored file "+f.Path+" cannot be read: "+private.Cause(err)+". "+
					"Restore it, or ask the Bot for it again.")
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

// findCopy returns the path of a file in dir that holds data and is not among used, or
// "". The file must be called name, or name with a number as in "notes-2.txt".
func findCopy(dir, name string, data []byte, used []File) string {
	ending := filepath.Ext(name[1:])
	stem := regexp.QuoteMeta(strings.TrimSuffix(name, ending))
	numbered := regexp.MustCompile(`^` + stem + `(-\d+)?` + regexp.QuoteMeta(ending) + `$`)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		isUsed := slices.ContainsFunc(used, func(f File) bool { return f.Path == path })
		if isUsed || !numbered.MatchString(entry.Name()) {
			continue
		}
		if content, err := private.Read(path, len(data)); err == nil && bytes.Equal(content, data) {
			return path
		}
	}
	return ""
}
