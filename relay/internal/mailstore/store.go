// Package mailstore keeps a relay's sealed mail on disk. It knows nothing of
// HTTP, and never looks inside an item.
//
// Open returns a Store, and Store.Mailbox one direction of one channel. A sender
// calls Begin and then WritePart for each part. A receiver calls List, perhaps after
// Wait, and then OpenPart and Delete. Claim reserves an item for one of several
// receivers.
//
// Each item is one file, and all that is known about it is in that file's name
// (see names.go). Every change is therefore one rename or one unlink, which a
// crash cannot tear, followed by an fsync of the directory. There is no journal
// to replay, and deleting needs no free space. An item is written under a
// temporary name and gets its real one after its own fsync. Open rebuilds the
// index from the names, and discards the uploads that a crash left unfinished.
//
// A Mailbox holds its lock across its changes to the directory, so nobody sees a
// change before it is durable. It never holds the lock while a client sends or
// receives bytes. Store.mu guards only the table of mailboxes and the total size,
// and is never held across I/O.
//
// Callers must check names first: a channel, box, id or token is 32 lower-case
// hex digits.
package mailstore

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"codex-grok-mcp/relay/mailbox"
)

const (
	// maxTotal is how many bytes a relay stores for all its channels together.
	maxTotal = 1 << 30
	// minCharge is the least that an item counts towards the total. It bounds the
	// number of files, and so the index in memory.
	minCharge = 64 << 10

	maxWaiting    = 64        // listings that may wait at once, in each mailbox
	uploadLife    = time.Hour // how long an upload may stay unfinished
	sweepInterval = time.Minute
)

// The reasons for which a Store refuses a request. Any other error comes from the file
// system, and may name a file.
var (
	ErrBadPart     = errors.New("the part has the wrong length")
	ErrNotFound    = errors.New("no such item or part")
	ErrConflict    = errors.New("the part is not the next one of a current upload")
	ErrClaimed     = errors.New("another token has claimed the item")
	ErrMailboxFull = errors.New("the mailbox is full")
	ErrStoreFull   = errors.New("the store is full")
	ErrBusy        = errors.New("too many listings are waiting")
)

// A Store is the mail in one directory, which no other Store can have open.
type Store struct {
	dir     *directory
	closed  chan struct{}
	sweeper sync.WaitGroup

	mu sync.Mutex
	// A mailbox is never removed, because its revision would be lost. Each costs a few
	// hundred bytes, and only the holder of the master secret can make new channels.
	mailboxes map[Address]*Mailbox
	total     int // the sum of charge over all items and uploads
}

// An Address names a mailbox.
type Address struct {
	Channel   string // in hex
	Direction mailbox.Direction
}

// Open loads the mail under path, making the directory if need be. It sweeps
// expired items away until Close.
func Open(path string) (*Store, error) {
	dir, err := openDirectory(path)
	if err != nil {
		return nil, err
	}
	s := &Store{
		dir:       dir,
		closed:    make(chan struct{}),
		mailboxes: map[Address]*Mailbox{},
	}
	if err := s.load(); err != nil {
		dir.close()
		return nil, err
	}
	s.sweeper.Go(s.sweepUntilClosed)
	return s, nil
}

// load builds the index. It leaves alone any file that it does not recognise.
func (s *Store) load() error {
	files, err := s.dir.list()
	if err != nil {
		return err
	}
	for _, file := range files {
		if isUploadName(file.Name()) {
			s.dir.remove(file.Name()) // a read-only directory can still be served
		} else if address, it, ok := parseItemName(file.Name()); ok {
			it.size = int(file.Size())
			m := s.Mailbox(address)
			m.items = append(m.items, it)
			s.total += charge(it.size)
		}
	}
	for _, m := range s.mailboxes {
		slices.SortFunc(m.items, func(a, b *item) int { return cmp.Compare(a.order, b.order) })
	}
	// The last run may have been killed between a rename and its fsync.
	return s.dir.sync()
}

// Close ends the waiting listings and frees the directory for another Store.
func (s *Store) Close() {
	close(s.closed)
	s.sweeper.Wait()
	s.dir.close()
}

// Moved reports whether the directory was deleted or replaced after Open.
func (s *Store) Moved() bool { return s.dir.moved() }

// Check returns an error if not even the smallest item could be stored now.
func (s *Store) Check() error {
	if !s.reserve(minCharge) {
		return ErrStoreFull
	}
	defer s.reserve(-minCharge)
	name := newUploadName()
	defer s.dir.remove(name)
	return s.dir.create(name, []byte{0})
}

// Mailbox returns the mailbox at an address. An empty one takes no disk space.
func (s *Store) Mailbox(address Address) *Mailbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mailboxes[address] == nil {
		s.mailboxes[address] = &Mailbox{
			store:    s,
			address:  address,
			uploads:  map[Key]*upload{},
			revision: rand.Text(),
			revised:  make(chan struct{}),
		}
	}
	return s.mailboxes[address]
}

// reserve adds bytes to the total, and reports whether they fit within maxTotal. A
// negative number frees space, and always succeeds.
func (s *Store) reserve(bytes int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bytes > 0 && s.total+bytes > maxTotal {
		return false
	}
	s.total += bytes
	return true
}

// charge returns how much an item of that size counts towards the total.
func charge(size int) int { return max(size, minCharge) }

func (s *Store) sweepUntilClosed() {
	for {
		s.mu.Lock()
		mailboxes := slices.Collect(maps.Values(s.mailboxes))
		s.mu.Unlock()
		for _, m := range mailboxes {
			m.mu.Lock()
			m.sweep()
			m.mu.Unlock()
		}
		select {
		case <-time.After(sweepInterval):
		case <-s.closed:
			return
		}
	}
}
