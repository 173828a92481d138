package mailstore

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"time"

	"codex-grok-mcp/relay/mailbox"
)

// An upload is an unfinished item. Begin creates its file, and the parts are then
// written strictly in order, one at a time. Each part takes three steps, so that the
// lock is not held while the client sends: startPart reserves the upload, copyPart
// writes the bytes, and endPart records the result. After the last part, complete
// renames the file.
//
// Each upload has a file of its own, so a part that is still arriving for a replaced
// upload cannot end up in the new one.
type upload struct {
	Key
	token    string
	size     int
	fileName string
	expires  time.Time

	// Guarded by Mailbox.mu.
	nextPart int
	writing  bool // nextPart is arriving
}

func partCount(size int) int { return (size + mailbox.PartSize - 1) / mailbox.PartSize }

func partRange(size, part int) (offset, length int64) {
	start := part * mailbox.PartSize
	return int64(start), int64(min(mailbox.PartSize, size-start))
}

// Begin starts an upload, replacing any unfinished one with the same key. If the item
// already exists, Begin reports that it is complete and leaves it as it is.
func (m *Mailbox) Begin(key Key, token string, size int) (complete bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sweep()
	if m.find(key) != nil {
		return true, nil
	}
	if old := m.uploads[key]; old != nil {
		m.discard(old)
	}
	if !m.hasRoom(size) {
		return false, ErrMailboxFull
	}
	if !m.store.reserve(charge(size)) {
		return false, ErrStoreFull
	}
	u := &upload{
		Key:      key,
		token:    token,
		size:     size,
		fileName: newUploadName(),
		expires:  time.Now().Add(uploadLife),
	}
	m.uploads[key] = u
	if err := m.store.dir.create(u.fileName, nil); err != nil {
		m.discard(u)
		return false, err
	}
	return false, nil
}

// hasRoom reports whether one more item fits the limits. The caller holds mu.
func (m *Mailbox) hasRoom(size int) bool {
	for _, it := range m.items {
		size += it.size
	}
	for _, u := range m.uploads {
		size += u.size
	}
	return len(m.items)+len(m.uploads) < mailbox.MaxItems && size <= mailbox.MaxBytes
}

// WritePart stores the next part of an upload. After the last, the item is
// durable and listed. A part that fails with ErrBadPart may be sent again; an
// error from the disk ends the upload, which frees its space.
func (m *Mailbox) WritePart(key Key, token string, part int, body io.Reader) error {
	u, err := m.startPart(key, token, part)
	if err != nil {
		return err
	}
	return m.endPart(u, m.copyPart(u, part, body))
}

// startPart makes its caller the only writer of an upload, until endPart.
func (m *Mailbox) startPart(key Key, token string, part int) (*upload, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	u := m.uploads[key]
	if u == nil || expired(u.expires) || u.token != token || u.nextPart != part || u.writing {
		return nil, ErrConflict
	}
	u.writing = true
	return u, nil
}

// copyPart streams a part into the upload's file. It holds no lock, since the
// client sets the pace.
func (m *Mailbox) copyPart(u *upload, part int, body io.Reader) error {
	file, err := m.store.dir.root.OpenFile(u.fileName, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	offset, length := partRange(u.size, part)
	err = copyExactly(io.NewOffsetWriter(file, offset), body, length)
	if err == nil && part == partCount(u.size)-1 {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// copyExactly copies a body that must have the given length. Unlike io.CopyN, it
// separates the two kinds of failure: a wrong length or a failed read is ErrBadPart,
// and a failed write is returned as it is.
func copyExactly(file io.Writer, body io.Reader, length int64) error {
	buffer := make([]byte, min(length, 32<<10))
	for length > 0 {
		n, err := io.ReadFull(body, buffer[:min(length, int64(len(buffer)))])
		if err != nil {
			return ErrBadPart
		}
		if _, err := file.Write(buffer[:n]); err != nil {
			return err
		}
		length -= int64(n)
	}
	if _, err := io.ReadFull(body, buffer[:1]); err != io.EOF {
		return ErrBadPart
	}
	return nil
}

// endPart records the outcome of copyPart.
func (m *Mailbox) endPart(u *upload, err error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	u.writing = false
	if m.uploads[u.Key] != u {
		return ErrConflict // it was replaced, deleted or swept meanwhile
	}
	if err == nil {
		if u.nextPart++; u.nextPart == partCount(u.size) {
			err = m.complete(u)
		}
	}
	if err != nil && !errors.Is(err, ErrBadPart) {
		m.discard(u)
	}
	return err
}

// complete turns an upload whose bytes are durable into an item, and wakes the
// waiting listings. The caller holds mu.
func (m *Mailbox) complete(u *upload) error {
	life := mailbox.MessageLife
	if m.address.Direction == mailbox.ToWorkstation {
		life = mailbox.ReplyLife
	}
	// Round(0) keeps only the wall clock, which goes on while a machine sleeps.
	it := &item{Key: u.Key, size: u.size, order: 1, expires: time.Now().Add(life).Round(0)}
	if len(m.items) > 0 {
		it.order = m.items[len(m.items)-1].order + 1
	}
	dir, name := m.store.dir, itemName(m.address, it)
	if err := dir.root.Rename(u.fileName, name); err != nil {
		return err
	}
	if err := dir.sync(); err != nil {
		dir.remove(name)
		return err
	}
	delete(m.uploads, u.Key)
	m.items = append(m.items, it)
	close(m.revised)
	m.revision, m.revised = rand.Text(), make(chan struct{})
	return nil
}

// discard ends an upload. If its file cannot be removed now, the next Open
// removes it. The caller holds mu.
func (m *Mailbox) discard(u *upload) {
	m.store.dir.remove(u.fileName)
	delete(m.uploads, u.Key)
	m.store.reserve(-charge(u.size))
}
