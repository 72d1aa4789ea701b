package ctmc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/internal/prune"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// maxMatrixBytes bounds the transition matrices of all classes and branches.
const maxMatrixBytes = 8 << 30

// A Pruner computes likelihoods and expectations for one alignment on one tree
// topology, by Felsenstein's (1981) pruning and a second pass back down.
//
// Its methods take a [Mixture] and the branch lengths, indexed like the tree's
// nodes; nil lengths mean the tree's own. The root may have any number of
// children, and where it lies does not change the likelihood. Polytomies and
// branches of length 0 are exact. Time is linear in tips × patterns × classes,
// and results do not depend on the number of threads.
//
// A Pruner keeps its memory between calls, and is not safe for concurrent use.
type Pruner struct {
	data    *Patterns
	tree    *tree.Tree
	rowOf   []int    // by node; set for tips
	shared  []uint64 // by pattern: the states that every row allows
	threads int

	plan        *plan
	workers     []worker
	transitions []float64
	total       blockSums
}

// NewPruner matches the rows of data to the tips of t by name. Threads of 0
// means all cores.
func NewPruner(data *Patterns, t *tree.Tree, threads int) (*Pruner, error) {
	if data == nil || t == nil {
		return nil, errors.New("ctmc: pruning needs both an alignment and a tree")
	}
	if err := t.Validate(); err != nil {
		return nil, err
	}
	rows, err := seq.MatchNames(t.TipNames(), data.headers)
	if err != nil {
		return nil, err
	}
	p := &Pruner{data: data, tree: t.Clone(), rowOf: make([]int, len(t.Nodes)), shared: data.sharedStates(), threads: threads}
	for i, v := range t.Tips() {
		p.rowOf[v] = rows[i]
	}
	p.workers = make([]worker, parallel.Workers(threads, data.Len()))
	return p, nil
}

// LogLikelihood returns the natural logarithm of the probability of the data.
// If that is 0, the error names the first such site and wraps [ErrImpossible].
func (p *Pruner) LogLikelihood(ctx context.Context, m *Mixture, lengths []float64) (float64, error) {
	e, err := p.evaluate(ctx, m, lengths, true)
	if err != nil {
		return 0, err
	}
	return e.eachBlock(ctx, nil, nil)
}

// An evaluation is a Pruner together with one model and one set of lengths.
type evaluation struct {
	*Pruner
	classes      []preparedClass
	lengths      []float64
	size, stride int
}

type preparedClass struct {
	Class
	freqs   []float64
	support uint64 // the states of positive frequency
}

// matrix returns the part of a buffer for one class and branch.
func (e *evaluation) matrix(buffer []float64, class, branch int) []float64 {
	area := e.stride * e.stride
	return buffer[(class*len(e.plan.branches)+branch)*area:][:area]
}

// evaluate checks the arguments and computes the transition matrices.
func (p *Pruner) evaluate(ctx context.Context, m *Mixture, lengths []float64, merge bool) (*evaluation, error) {
	if m == nil || m.Len() == 0 {
		return nil, errors.New("ctmc: no model")
	}
	if !m.Alphabet().Equal(p.data.alphabet) {
		return nil, fmt.Errorf("ctmc: the model is for %s, but the alignment was read as %s", m.Alphabet(), p.data.alphabet)
	}
	lengths, err := p.checkLengths(lengths)
	if err != nil {
		return nil, err
	}
	e := &evaluation{Pruner: p, lengths: lengths, size: m.Alphabet().Size(), stride: prune.Pad(m.Alphabet().Size())}
	if bytes := 8 * float64(m.Len()) * float64(len(lengths)) * float64(e.stride*e.stride); bytes > maxMatrixBytes {
		return nil, fmt.Errorf("ctmc: %d classes on %d nodes need %.0f GiB of transition matrices; the limit is %d",
			m.Len(), len(lengths), bytes/(1<<30), maxMatrixBytes>>30)
	}
	for _, c := range m.classes {
		prepared := preparedClass{Class: c, freqs: c.Model.freqs}
		for i, f := range prepared.freqs {
			if f > 0 {
				prepared.support |= 1 << i
			}
		}
		e.classes = append(e.classes, prepared)
	}
	key := planKey{
		blockSize: blockSize(p.data.Len(), len(p.data.rows), m.Len(), e.stride),
		merge:     merge, contracted: make([]bool, len(lengths)),
	}
	for v, t := range lengths {
		key.contracted[v] = t == 0 && v != p.tree.Root && !p.tree.Nodes[v].IsTip()
	}
	if p.plan == nil || !p.plan.equal(key) {
		p.plan = newPlan(key, p.tree, p.data, p.rowOf)
	}
	p.transitions = reuse.Sized(p.transitions, m.Len()*len(p.plan.branches)*e.stride*e.stride)
	return e, e.eachBranchRun(ctx, e.setTransitions)
}

func (p *Pruner) checkLengths(lengths []float64) ([]float64, error) {
	t := p.tree
	if lengths == nil {
		if err := t.CheckLengths(); err != nil {
			return nil, err
		}
		for _, n := range t.Nodes {
			lengths = append(lengths, n.Length)
		}
	}
	if len(lengths) != len(t.Nodes) {
		return nil, fmt.Errorf("ctmc: %d lengths for %d nodes", len(lengths), len(t.Nodes))
	}
	for v, length := range lengths {
		if v != t.Root && !inRange(length) {
			return nil, fmt.Errorf("ctmc: the branch above %s has length %g, want 0 to %g", t.Describe(v), length, maxValue)
		}
	}
	return lengths, nil
}

// A branchRun is some branches of one class: enough work for one task.
type branchRun struct{ index, class, from, to int }

func (e *evaluation) runLength() int { return max(8, 4096/(e.stride*e.stride)) }

func (e *evaluation) runsPerClass() int {
	return (len(e.plan.branches) + e.runLength() - 1) / e.runLength()
}

func (e *evaluation) eachBranchRun(ctx context.Context, do func(w *worker, run branchRun)) error {
	runs, length := e.runsPerClass(), e.runLength()
	return parallel.For(ctx, len(e.workers), len(e.classes)*runs, func(worker, task int) error {
		if class, from := task/runs, task%runs*length; e.classes[class].Rate > 0 {
			w := &e.workers[worker]
			w.square = reuse.Sized(w.square, e.size*e.size)
			do(w, branchRun{task, class, from, min(from+length, len(e.plan.branches))})
		}
		return nil
	})
}

// time returns the length of a branch as a class feels it.
func (e *evaluation) time(class, branch int) float64 {
	return min(e.classes[class].Rate*e.lengths[e.plan.branches[branch]], maxValue)
}

// setTransitions stores the transpose of each P. The padding is never written,
// so it stays 0.
func (e *evaluation) setTransitions(w *worker, run branchRun) {
	for branch := run.from; branch < run.to; branch++ {
		p := e.classes[run.class].Model.Transition(w.square, e.time(run.class, branch))
		dst := e.matrix(e.transitions, run.class, branch)
		for b := range e.size {
			row := dst[b*e.stride:][:e.size]
			for a := range row {
				row[a] = p[a*e.size+b]
			}
		}
	}
}

// eachBlock prunes every block and returns the log-likelihood. After a block's
// pass up it calls visit, side by side with other blocks, and then gather, in
// the order of the blocks. Either may be nil.
func (e *evaluation) eachBlock(ctx context.Context, visit, gather func(w *worker)) (float64, error) {
	blocks := e.plan.blocks
	gathered := make([]chan struct{}, len(blocks))
	for i := range gathered {
		gathered[i] = make(chan struct{})
	}
	total := 0.0
	err := parallel.For(ctx, len(e.workers), len(blocks), func(worker, i int) error {
		defer close(gathered[i])
		w := &e.workers[worker]
		w.start(e, &blocks[i])
		w.up()
		sum := 0.0
		for j, logLikelihood := range w.logLikelihoods {
			sum += e.data.counts[w.block.first+j] * logLikelihood
		}
		possible := !math.IsInf(sum, 0)
		if possible && visit != nil {
			visit(w)
		}
		if i > 0 {
			select {
			case <-gathered[i-1]:
			case <-ctx.Done():
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if !possible {
			return e.impossible(w.block.first + slices.Index(w.logLikelihoods, math.Inf(-1)))
		}
		total += sum
		if gather != nil {
			gather(w)
		}
		return nil
	})
	return total, err
}

// impossible looks for the reason that a pattern has probability 0.
func (e *evaluation) impossible(pattern int) error {
	a, site := e.data.alphabet, slices.Index(e.data.ofSite, pattern)+1
	var support uint64
	for _, c := range e.classes {
		support |= c.support
	}
	for r, row := range e.data.rows {
		if a.States(row[pattern])&support == 0 {
			return fmt.Errorf("ctmc: site %d is %w: row %q has %s, whose frequency is 0",
				site, ErrImpossible, e.data.headers[r].Name, a.Decode(row[pattern:pattern+1]))
		}
	}
	if connected, _ := e.classes[0].Model.reachable(bits.TrailingZeros64(e.classes[0].support)); len(connected) < bits.OnesCount64(e.classes[0].support) {
		return fmt.Errorf("ctmc: site %d is %w: rates or frequencies of 0 cut some states off from others, as counted codon frequencies can in a short alignment", site, ErrImpossible)
	}
	return fmt.Errorf("ctmc: site %d is %w: it needs a change where branch lengths or rates are 0", site, ErrImpossible)
}
