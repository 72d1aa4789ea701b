package svi

import (
	"context"
	"hash/crc64"
	"iter"
	"math/rand/v2"
)

// A source deals out minibatches.
type source[D any] interface {
	// Batch returns the items of a step, or none if the data have ended.
	Batch(ctx context.Context, step int) ([]D, error)
	// Keep takes back the last batch, whose state the E-step has changed.
	Keep(batch []D)
	// Size returns the number of items that the batches stand for.
	Size() int
}

// A deck deals each pass over a slice in an order that depends only on the seed
// and the number of the pass. Its batches differ in size by at most one.
type deck[D any] struct {
	items     []D
	batchSize int
	seed      uint64

	pass         int
	order, dealt []int
	copies       []D
}

func batchesInPass(items, batchSize int) int { return (items-1)/batchSize + 1 }

func (d *deck[D]) Batch(_ context.Context, step int) ([]D, error) {
	n := len(d.items)
	batches := batchesInPass(n, d.batchSize)
	if pass := step / batches; d.order == nil || pass != d.pass {
		d.pass, d.order = pass, rand.New(rand.NewPCG(d.seed, uint64(pass))).Perm(n)
	}
	k := step % batches
	first := func(k int) int { return k*(n/batches) + min(k, n%batches) }
	d.dealt, d.copies = d.order[first(k):first(k+1)], d.copies[:0]
	for _, i := range d.dealt {
		d.copies = append(d.copies, d.items[i])
	}
	return d.copies, nil
}

func (d *deck[D]) Keep(batch []D) {
	for k, i := range d.dealt {
		d.items[i] = batch[k]
	}
}

func (d *deck[D]) Size() int { return len(d.items) }

// A feed cuts a stream into batches, and holds only one.
type feed[D any] struct {
	next      func() (D, error, bool)
	batchSize int
	stated    int // the size of the stream, or 0

	read   int
	digest *digest[D] // of the items read; nil without checkpoints
	items  []D
}

func newFeed[D any](stream iter.Seq2[D, error], batchSize, stated int) (f *feed[D], stop func()) {
	next, stop := iter.Pull2(stream)
	return &feed[D]{next: next, batchSize: batchSize, stated: stated}, stop
}

func (f *feed[D]) Batch(ctx context.Context, _ int) ([]D, error) {
	f.items = f.items[:0]
	for len(f.items) < f.batchSize && ctx.Err() == nil {
		item, err, ok := f.next()
		if err != nil {
			return nil, err
		} else if !ok {
			break
		}
		f.items = append(f.items, item)
	}
	f.read += len(f.items)
	if f.digest != nil {
		f.digest.add(f.items)
	}
	return f.items, ctx.Err()
}

func (f *feed[D]) Keep([]D) {}

func (f *feed[D]) Size() int {
	if f.stated > 0 {
		return f.stated
	}
	return f.read
}

// A digest tells one list of items from another.
type digest[D any] struct {
	appendItem func([]byte, *D) []byte
	sum        uint64
	buffer     []byte
}

func (d *digest[D]) add(items []D) {
	table := crc64.MakeTable(crc64.ECMA)
	for i := range items {
		d.buffer = d.appendItem(d.buffer[:0], &items[i])
		d.sum = crc64.Update(d.sum, table, d.buffer)
	}
}
