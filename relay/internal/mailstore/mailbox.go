package mailstore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"codex-grok-mcp/relay/mailbox"
)

// A Key names an item within a mailbox.
type Key struct{ Box, ID string }

// A Mailbox is one direction of one channel.
type Mailbox struct {
	store   *Store
	address Address

	mu      sync.Mutex
	items   []*item // oldest first; the expired ones stay until they are swept
	uploads map[Key]*upload
	// revision changes when an item becomes complete. It is random, so no value is ever
	// repeated, even after a restart.
	revision string
	revised  chan struct{} // closed and replaced when revision changes
	waiting  int           // the number of calls in Wait
}

// An item is a completed upload, which can be listed and read.
type item struct {
	Key
	size    int
	order   int64
	expires time.Time
	claim   string // the token that claimed it, if any has
}

func expired(deadline time.Time) bool { return !time.Now().Before(deadline) }

// List returns the complete items of a box, oldest first.
func (m *Mailbox) List(box string) mailbox.Listing {
	m.mu.Lock()
	defer m.mu.Unlock()
	listing := mailbox.Listing{Revision: m.revision, Items: []mailbox.Item{}}
	for _, it := range m.items {
		if it.Box == box && !expired(it.expires) {
			listing.Items = append(listing.Items, mailbox.Item{ID: it.ID, Size: it.size})
		}
	}
	return listing
}

// Wait returns once the revision is not the given one, or mailbox.MaxWait
// has passed, or ctx ends, or the store closes. Its only error is ErrBusy.
func (m *Mailbox) Wait(ctx context.Context, revision string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if revision != m.revision {
		return nil
	}
	if m.waiting == maxWaiting {
		return ErrBusy
	}
	m.waiting++
	revised := m.revised
	m.mu.Unlock()
	select {
	case <-revised:
	case <-time.After(mailbox.MaxWait):
	case <-ctx.Done():
	case <-m.store.closed:
	}
	m.mu.Lock()
	m.waiting--
	return nil
}

// A Part is an open part of an item. It stays readable if the item is deleted.
type Part struct {
	*io.SectionReader
	io.Closer
}

// OpenPart opens a part of a complete item. The caller closes it.
func (m *Mailbox) OpenPart(key Key, part int) (Part, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	it := m.find(key)
	if it == nil || part >= partCount(it.size) {
		return Part{}, ErrNotFound
	}
	file, err := m.store.dir.root.Open(itemName(m.address, it))
	if err != nil {
		return Part{}, m.forgetIfMissing(it, err)
	}
	offset, length := partRange(it.size, part)
	return Part{io.NewSectionReader(file, offset, length), file}, nil
}

// Claim durably reserves a complete item for a token.
func (m *Mailbox) Claim(key Key, token string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	it := m.find(key)
	switch {
	case it == nil:
		return ErrNotFound
	case it.claim == "":
		claimed := *it
		claimed.claim = token
		err := m.store.dir.root.Rename(itemName(m.address, it), itemName(m.address, &claimed))
		if err != nil {
			return m.forgetIfMissing(it, err)
		}
		it.claim = token
	case it.claim != token:
		return ErrClaimed
	}
	// A repeated claim syncs too, since the first may have failed at this step.
	return m.store.dir.sync()
}

// Delete durably removes an item or an unfinished upload. A claimed item can be deleted
// only with the token that claimed it.
func (m *Mailbox) Delete(key Key, token string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if u := m.uploads[key]; u != nil && !expired(u.expires) {
		m.discard(u) // no fsync: an upload does not outlive a restart
		return nil
	}
	it := m.find(key)
	if it == nil {
		return ErrNotFound
	}
	if it.claim != "" && it.claim != token {
		return ErrClaimed
	}
	if err := m.store.dir.remove(itemName(m.address, it)); err != nil {
		return err
	}
	m.forget(it)
	return m.store.dir.sync()
}

// find returns a complete item that has not expired, or nil. The caller holds mu.
func (m *Mailbox) find(key Key) *item {
	for _, it := range m.items {
		if it.Key == key && !expired(it.expires) {
			return it
		}
	}
	return nil
}

// forget takes an item whose file is gone out of the index. The caller holds mu.
func (m *Mailbox) forget(it *item) {
	m.items = slices.DeleteFunc(m.items, func(other *item) bool { return other == it })
	m.store.reserve(-charge(it.size))
}

// forgetIfMissing returns the error to report for a failure on an item's file. If
// someone has deleted the file, it drops the item, which would otherwise block the mail
// behind it. The caller holds mu.
func (m *Mailbox) forgetIfMissing(it *item, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	m.forget(it)
	return ErrNotFound
}

// sweep removes what has expired. It needs no fsync, since an item that reappeared
// after a crash would still be expired. The caller holds mu.
func (m *Mailbox) sweep() {
	for _, it := range slices.Clone(m.items) {
		if expired(it.expires) && m.store.dir.remove(itemName(m.address, it)) == nil {
			m.forget(it)
		}
	}
	for _, u := range m.uploads {
		if expired(u.expires) {
			m.discard(u)
		}
	}
}
