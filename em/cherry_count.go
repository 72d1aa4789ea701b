package em

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ramus-phylo/ramus/internal/errtext"
	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/seq"
)

// CountOptions tunes [CountCherries]. The zero value suits most data.
type CountOptions struct {
	CherrySettings

	// Alphabet is that of the sequences. nil means the Model's, or else the one
	// that most letters of the first families point to. If that is protein, a
	// family that is plainly DNA is then bad.
	Alphabet *seq.Alphabet
	// SkipBad records a bad family and goes on. Otherwise the first is an error.
	SkipBad bool
	// Threads is the number of goroutines. 0 means one for each core. The
	// counts do not depend on it.
	Threads int
	// Progress is called with the number of families read so far.
	Progress func(families int)

	// Checkpoint is given the counts so far, every half minute and when the
	// context ends. With them as Resume, the same families and settings give
	// the counts of an unbroken run.
	Checkpoint func(*CherryCounts) error
	Resume     *CherryCounts
}

const checkpointInterval = 30 * time.Second

// ErrBadFamily is wrapped by the errors that [CountOptions].SkipBad would pass.
var ErrBadFamily = errors.New("bad family")

// CountCherries finds the cherries of each family and counts them. It holds one
// family for each thread, and a line of record for each of the others, so the
// families may be a stream of any size.
//
// With a tree, the pairs are those of [tree.Tree.Cherries] and a time is the
// length of a path. Without one, n rows take O(n log n) comparisons. Two rows
// that have no residues in a common column say nothing of their time, and are
// left out.
//
// An error in the stream stands for one bad family, and the stream may go on
// after it. If ctx ends, CountCherries returns the counts so far with its error.
func CountCherries(ctx context.Context, families iter.Seq2[CherryFamily, error], opt CountOptions) (*CherryCounts, error) {
	c := counter{opt: opt}
	return c.run(ctx, families)
}

// CollectCherries is like [CountCherries], and also returns the cherries, which
// take two bytes for each letter. It does not use opt.Resume.
func CollectCherries(ctx context.Context, families iter.Seq2[CherryFamily, error], opt CountOptions) ([]Cherries, *CherryCounts, error) {
	opt.Resume = nil
	c := counter{opt: opt, kept: map[int]Cherries{}}
	counts, err := c.run(ctx, families)
	var found []Cherries
	for _, i := range slices.Sorted(maps.Keys(c.kept)) {
		found = append(found, c.kept[i])
	}
	return found, counts, err
}

type counter struct {
	opt CountOptions

	mu       sync.Mutex // guards the rest, and the workers' tensors against a snapshot
	counts   CherryCounts
	workers  []*countWorker
	resumed  map[CountedFamily]int // by source, name and digest
	kept     map[int]Cherries      // nil unless they are wanted
	failure  error
	failedAt int
}

type countWorker struct {
	finder *cherryFinder
	mu     sync.Mutex // held while a family is added
	counts CherryCounts
}

type countTask struct {
	index  int
	family CherryFamily
	err    error
}

func (c *counter) run(ctx context.Context, families iter.Seq2[CherryFamily, error]) (*CherryCounts, error) {
	next, stop := iter.Pull2(families)
	defer stop()
	ahead, err := c.start(next)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}

	tasks := make(chan countTask)
	var running sync.WaitGroup
	for _, w := range c.workers {
		running.Go(func() {
			for task := range tasks {
				c.process(ctx, w, task)
			}
		})
	}
	saved := time.Now()
	for index := 0; err == nil && ctx.Err() == nil && !c.failed(); index++ {
		var task countTask
		var ok bool
		if index < len(ahead) {
			task, ahead[index] = ahead[index], countTask{}
		} else if task.family, task.err, ok = next(); !ok {
			break
		}
		task.index = index
		tasks <- task
		if c.opt.Progress != nil {
			c.opt.Progress(index + 1)
		}
		if c.opt.Checkpoint != nil && time.Since(saved) > checkpointInterval {
			err, saved = c.opt.Checkpoint(c.snapshot()), time.Now()
		}
	}
	close(tasks)
	running.Wait()
	if err := cmp.Or(c.failure, err); err != nil {
		return nil, err
	}
	counts := c.snapshot()
	if ctx.Err() != nil && c.opt.Checkpoint != nil {
		err = c.opt.Checkpoint(counts)
	}
	return counts, cmp.Or(err, ctx.Err())
}

// start sets up the workers, and returns the families that it had to read.
func (c *counter) start(next func() (CherryFamily, error, bool)) (ahead []countTask, err error) {
	alphabet := c.opt.Alphabet
	if alphabet == nil && c.opt.Model == nil {
		ahead, alphabet = guessAlphabet(next)
	}
	finder, err := newCherryFinder(alphabet, c.opt.CherrySettings)
	if err != nil {
		return nil, err
	}
	alphabet = finder.settings.Model.Alphabet()
	c.counts = CherryCounts{CherryTensor: NewCherryTensor(alphabet), Settings: finder.settings}
	for range parallel.Workers(c.opt.Threads, math.MaxInt) {
		c.workers = append(c.workers, &countWorker{finder: finder.clone(), counts: CherryCounts{CherryTensor: NewCherryTensor(alphabet)}})
	}
	if earlier := c.opt.Resume; earlier != nil {
		if err := earlier.Validate(); err != nil {
			return nil, err
		}
		if difference := c.counts.differenceOf(earlier); difference != "" {
			return nil, fmt.Errorf("em: cannot resume the earlier count: %s", difference)
		}
		c.counts.add(earlier.CherryTensor)
		c.counts.Families, c.resumed = earlier.Families, map[CountedFamily]int{}
		for _, f := range earlier.Families {
			c.resumed[CountedFamily{Source: f.Source, Name: f.Name, Digest: f.Digest}]++
		}
	}
	return ahead, nil
}

// guessAlphabet lets the first families vote by their letters, so that neither
// a short protein nor a typing error in DNA decides.
func guessAlphabet(next func() (CherryFamily, error, bool)) (read []countTask, winner *seq.Alphabet) {
	const enoughLetters, enoughFamilies = 1 << 20, 1000
	votes, winner := map[*seq.Alphabet]int{}, seq.Protein
	for total := 0; total < enoughLetters && len(read) < enoughFamilies; {
		family, err, ok := next()
		if !ok {
			break
		}
		read = append(read, countTask{family: family, err: err})
		guess := seq.GuessAlphabet(family.Family)
		for _, row := range family.Rows {
			votes[guess] += len(row.Letters)
			total += len(row.Letters)
		}
		if votes[guess] > votes[winner] {
			winner = guess
		}
	}
	return read, winner
}

func (c *counter) process(ctx context.Context, w *countWorker, task countTask) {
	f, err := task.family, task.err
	if err == nil {
		if err = c.count(ctx, w, task); err != nil && f.Source != "" {
			err = fmt.Errorf("%s: %w", f.Source, errtext.Bare(err))
		}
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	err = errtext.Bare(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opt.SkipBad {
		c.counts.Skipped = append(c.counts.Skipped, SkippedFamily{f.Source, strings.Clone(f.Name), err.Error()})
	} else if c.failure == nil || task.index < c.failedAt { // the first in the stream, whatever the threads
		c.failure, c.failedAt = fmt.Errorf("em: %w: %w", ErrBadFamily, err), task.index
	}
}

func (c *counter) count(ctx context.Context, w *countWorker, task countTask) error {
	f := task.family
	record := CountedFamily{
		// A record must read back from JSON as it was, and not hold on to the file's text.
		Source: strings.ToValidUTF8(f.Source, "?"), Name: strings.Clone(strings.ToValidUTF8(f.Name, "?")),
		Digest: digestLetters(f.Family),
	}
	if c.countedBefore(record) {
		return nil
	}
	if c.opt.Alphabet == nil && c.counts.Alphabet.Equal(seq.Protein) && mostlyBases(f.Rows[:min(len(f.Rows), 2)]) {
		return fmt.Errorf("family %q looks like DNA, but the model or the other families are protein; name the alphabet if it is protein too", f.Name)
	}
	found, err := w.finder.find(ctx, f, record.Digest)
	if err != nil {
		return err
	}
	record.Pairs, record.Tree = len(found.Pairs), f.Tree != nil
	if c.kept != nil {
		c.mu.Lock()
		c.kept[task.index] = found
		c.mu.Unlock()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts.count(&found)
	w.counts.Families = append(w.counts.Families, record)
	return nil
}

func (c *counter) countedBefore(f CountedFamily) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.resumed[f] == 0 {
		return false
	}
	c.resumed[f]--
	return true
}

func (c *counter) failed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure != nil
}

// snapshot returns the sum of what was resumed and what the workers have added.
func (c *counter) snapshot() *CherryCounts {
	c.mu.Lock()
	defer c.mu.Unlock()
	sum := &CherryCounts{
		CherryTensor: NewCherryTensor(c.counts.Alphabet), Settings: c.counts.Settings,
		Families: slices.Clone(c.counts.Families), Skipped: slices.Clone(c.counts.Skipped),
	}
	sum.add(c.counts.CherryTensor)
	for _, w := range c.workers {
		w.mu.Lock()
		sum.add(w.counts.CherryTensor)
		sum.Families = append(sum.Families, w.counts.Families...)
		w.mu.Unlock()
	}
	sum.sort()
	return sum
}
