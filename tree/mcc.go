package tree

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
)

// MCCOptions tunes [MaxCladeCredibility]. The zero value suits most samples.
type MCCOptions struct {
	BurnIn  int     // how many trees to skip at the start
	Mass    float64 // of the intervals, in (0, 1]; 0 means 0.95
	Heights Heights
}

// MCCResult is a summary of sampled trees.
type MCCResult struct {
	// Tree has the shape of the chosen sample. Each inner node is annotated
	// with its clade's posterior and, over the trees that have that clade,
	// the height (mean), height_median, height_95%_HPD and height_range. Each
	// tip has its mean height. The keys are TreeAnnotator's.
	Tree *Tree

	Index          int     // of the chosen sample, from 0 and counting the burn-in
	Trees          int     // summarized, after the burn-in
	LogCredibility float64 // the sum of ln posterior over the clades of Tree
}

// MaxCladeCredibility picks, from rooted trees on the same tips, the first one
// with the greatest product of clade frequencies, and annotates it (see Heled
// and Bouckaert 2013). Every branch needs a length of 0 or more. A node's height
// is measured back from the tip that is farthest from the root.
//
// It ranges over trees three times, and they must be the same each time:
// [ScanFile] serves, but [Scan] does not. No tree is kept, so the sequence may
// reuse one. Memory holds one number for each clade of each tree, first its
// identity and later its height. If ctx ends first there is no result.
//
// Clades are told apart by 64-bit hashes. Among ten million distinct clades, the
// chance that any two are counted as one is 3 in a million.
func MaxCladeCredibility(ctx context.Context, trees iter.Seq2[*Tree, error], opt MCCOptions) (MCCResult, error) {
	if opt.Mass == 0 {
		opt.Mass = 0.95
	}
	if valid := 0 < opt.Mass && opt.Mass <= 1; !valid {
		return MCCResult{}, fmt.Errorf("tree: the mass of an interval must be in (0, 1], not %v", opt.Mass)
	}
	if opt.BurnIn < 0 {
		return MCCResult{}, fmt.Errorf("tree: negative burn-in %d", opt.BurnIn)
	}
	if opt.Heights > KeepHeights {
		return MCCResult{}, fmt.Errorf("tree: unknown choice of heights %d", opt.Heights)
	}
	s := &samples{trees: trees, burnin: opt.BurnIn}
	result, err := s.mostCredible(ctx)
	if err != nil {
		return MCCResult{}, err
	}
	// Pruning nothing removes the nodes with one child.
	if result.Tree, err = result.Tree.Prune(func(string) bool { return true }); err != nil {
		return MCCResult{}, err
	}
	if err := s.load(result.Tree); err != nil {
		return MCCResult{}, err
	}
	heights := newHeightSummary(&s.current)
	if err := s.each(ctx, func(_ int, t *sample) { heights.add(t) }); err != nil {
		return MCCResult{}, err
	}
	heights.annotate(result.Trees, opt)
	return result, nil
}

// repeatedClades counts the clades that are in more than one tree.
//
// In a diffuse posterior most clades occur once, and a map of them all takes
// several times the memory of a list. So the clades are listed, in buckets that
// grow by small steps, and counted by sorting.
func (s *samples) repeatedClades(ctx context.Context) (map[cladeID]int, error) {
	var buckets [256][]cladeID
	err := s.each(ctx, func(_ int, t *sample) {
		for _, id := range t.forks() {
			buckets[byte(id)] = append(buckets[byte(id)], id)
		}
	})
	if err != nil {
		return nil, err
	}
	counts := make(map[cladeID]int)
	for _, ids := range &buckets {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		slices.Sort(ids)
		for first, end := 0, 0; first < len(ids); first = end {
			for end < len(ids) && ids[end] == ids[first] {
				end++
			}
			if end-first > 1 {
				counts[ids[first]] = end - first
			}
		}
	}
	return counts, nil
}

// mostCredible counts the clades in one pass and scores the trees in another.
func (s *samples) mostCredible(ctx context.Context) (MCCResult, error) {
	counts, err := s.repeatedClades(ctx)
	if err != nil {
		return MCCResult{}, err
	}
	best := MCCResult{Trees: s.first.trees, LogCredibility: math.Inf(-1)}
	logFrequency := make([]float64, best.Trees+1)
	for count := range logFrequency {
		logFrequency[count] = math.Log(float64(count) / float64(best.Trees))
	}
	err = s.each(ctx, func(index int, t *sample) {
		score := 0.0
		for _, id := range t.forks() {
			score += logFrequency[min(max(1, counts[id]), best.Trees)]
		}
		// The margin keeps the order of the sum from breaking a tie.
		if score > best.LogCredibility*(1-1e-12) {
			best.Tree, best.Index, best.LogCredibility = t.Clone(), index, score
		}
	})
	return best, err
}

// cladeID is the sum of random numbers, one for each taxon in the clade.
type cladeID uint64

// sample is one sampled tree with its nodes identified.
type sample struct {
	*Tree
	postorder []int
	taxon     []int // of each tip node
	clade     []cladeID
}

// forks yields each node that starts a clade, and that clade.
func (t *sample) forks() iter.Seq2[int, cladeID] {
	return func(yield func(int, cladeID) bool) {
		for v := range t.Nodes {
			if t.Nodes[v].isFork() && !yield(v, t.clade[v]) {
				return
			}
		}
	}
}

// samples makes repeated passes over trees on one set of taxa.
type samples struct {
	trees  iter.Seq2[*Tree, error]
	burnin int

	names   []string
	taxa    map[string]int
	ids     []cladeID // of each taxon
	seen    []bool
	current sample
	first   passDigest // zero until one pass is complete
}

// passDigest shows whether two passes met the same trees.
type passDigest struct {
	trees  int
	clades cladeID
}

var errNotRepeatable = errors.New("tree: the sampled trees are read three times and must be the same each time")

// each visits the trees after the burn-in.
func (s *samples) each(ctx context.Context, visit func(index int, t *sample)) error {
	var pass passDigest
	total := 0
	for t, err := range s.trees {
		if err != nil && total == 0 && s.first.trees > 0 {
			return fmt.Errorf("%w: %w", errNotRepeatable, err)
		}
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if total++; total <= s.burnin {
			continue
		}
		if err := s.load(t); err != nil {
			return fmt.Errorf("%w (sample %d)", err, total)
		}
		visit(total-1, &s.current)
		pass.trees++
		for _, id := range s.current.forks() {
			pass.clades += id * id // not linear, so it depends on the grouping
		}
	}
	switch {
	case s.first.trees > 0 && pass != s.first:
		return errNotRepeatable
	case pass.trees == 0:
		return fmt.Errorf("tree: no trees to summarize: there are %d, and the burn-in is %d", total, s.burnin)
	}
	s.first = pass
	return nil
}

// load checks t and makes it the current sample. The first tree sets the taxa.
func (s *samples) load(t *Tree) error {
	if err := t.validateWithLengths(); err != nil {
		return err
	}
	if !t.IsRooted() {
		return errors.New("tree: an unrooted tree has no clades: root it on an outgroup")
	}
	if s.taxa == nil {
		if err := s.setTaxa(t.TipNames()); err != nil {
			return err
		}
	}
	c, n := &s.current, len(t.Nodes)
	c.Tree, c.postorder = t, t.Postorder()
	c.taxon, c.clade = slices.Grow(c.taxon[:0], n)[:n], slices.Grow(c.clade[:0], n)[:n]
	clear(s.seen)
	for _, v := range c.postorder {
		node := &t.Nodes[v]
		c.clade[v] = 0
		for _, child := range node.Children {
			c.clade[v] += c.clade[child]
		}
		if !node.IsTip() {
			continue
		}
		i, ok := s.taxa[node.Label]
		if !ok {
			return fmt.Errorf("tree: tip %q is not in the first tree", node.Label)
		}
		if s.seen[i] {
			return fmt.Errorf("tree: two tips are named %q", node.Label)
		}
		s.seen[i], c.taxon[v], c.clade[v] = true, i, s.ids[i]
	}
	if i := slices.Index(s.seen, false); i >= 0 {
		return fmt.Errorf("tree: tip %q of the first tree is missing", s.names[i])
	}
	return nil
}

func (s *samples) setTaxa(names []string) (err error) {
	s.names, s.ids, s.seen = names, make([]cladeID, len(names)), make([]bool, len(names))
	random := rand.NewPCG(1, 2) // fixed, so that results repeat
	for i := range s.ids {
		s.ids[i] = cladeID(random.Uint64())
	}
	s.taxa, err = indexNames(names, "tips")
	return err
}
