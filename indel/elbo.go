package indel

import (
	"context"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/tkf"
)

// A meanField is a distribution over histories in which the sites are
// independent, and each is a distribution over connected sets of nodes.
//
// At a site, a branch can hold an insertion only if all the present tips are
// below it, and then it can hold no deletion. So the nodes' probabilities of being
// present also give those of the branches' states.
type meanField struct {
	*Gaps
	weights *weights
	present []float64 // by site, then node
	counts  *counts   // expected, as of the last whole sweep
	elbo    float64
	sweeps  int

	nodes []siteNode
}

// A siteNode is a node and the branch above it, while one site is solved.
type siteNode struct {
	// The log weights of the branch's states, and of the node being present.
	match, insert, del, skip, node float64
	// The log weights of the subtree if the node is present, if the residue arises
	// further down, and if it is nowhere in the subtree.
	in, later, none float64
	// The chances of being present if the parent is, and if it is not.
	stay, arise float64
}

// A flank is what the sites on one side tell a node.
type flank struct {
	nearest [5]float64 // the distribution of the nearest state on its branch
	empty   float64    // the probability that the node has no residue there
}

func newFlanks(nodes int, boundary tkf.State) []flank {
	f := flank{empty: 1}
	f.nearest[boundary] = 1
	return slices.Repeat([]flank{f}, nodes)
}

// branchStates returns the probabilities of a branch's states, given those that
// its two ends are present.
func branchStates(parent, child float64) (match, insert, del, skip float64) {
	if parent < child {
		return parent, child - parent, 0, 1 - child
	}
	return child, 0, parent - child, 1 - parent
}

// flush keeps a product from decaying into subnormal numbers, which are slow.
func flush(p float64) float64 {
	if p < 1e-100 {
		return 0
	}
	return p
}

// extend moves the flanks over one site.
func (q *meanField) extend(flanks []flank, site int) {
	present := q.at(site)
	for v, parent := range q.parents {
		f := &flanks[v]
		f.empty = flush(f.empty * (1 - present[v]))
		if parent < 0 {
			continue
		}
		match, insert, del, skip := branchStates(present[parent], present[v])
		if skip == 1 {
			continue
		}
		for s, p := range [5]float64{tkf.Match: match, tkf.Insert: insert, tkf.Delete: del} {
			f.nearest[s] = flush(p + skip*f.nearest[s])
		}
	}
}

func (q *meanField) at(site int) []float64 { return q.present[site*len(q.nodes):][:len(q.nodes)] }

// felsenstein3 solves each site on its own, with the chances that a lone residue
// survives, is deleted and is inserted.
func felsenstein3(ctx context.Context, g *Gaps, w *weights) (*meanField, error) {
	n := len(g.parents)
	q := &meanField{Gaps: g, weights: w, present: make([]float64, n*g.sites), nodes: make([]siteNode, n)}
	for v, t := range g.times {
		mu, lambda := w.rates.Mu*t, w.rates.Lambda*t
		q.nodes[v] = siteNode{match: -mu, del: finiteLog(-math.Expm1(-mu)), insert: finiteLog(-math.Expm1(-lambda))}
	}
	return q, q.sweep(ctx, func(int, []flank) {})
}

// ascend replaces each site in turn by its best distribution given the others,
// until a sweep gains less than tol. It reports whether one did.
func (q *meanField) ascend(ctx context.Context, maxSweeps int, tol float64, progress func()) (bool, error) {
	// The right flanks are kept at the end of each block of sites, and filled in
	// for one block at a time.
	blockSize := int(math.Sqrt(float64(q.sites))) + 1
	block := make([][]flank, blockSize)
	for range maxSweeps {
		ends := make([][]flank, q.sites/blockSize+1)
		right := newFlanks(len(q.nodes), tkf.End)
		for site := q.sites - 1; site >= 0; site-- {
			if ends[site/blockSize] == nil {
				ends[site/blockSize] = slices.Clone(right)
			}
			q.extend(right, site)
		}
		before := q.elbo
		err := q.sweep(ctx, func(site int, left []flank) {
			if site%blockSize == 0 {
				right := ends[site/blockSize]
				for i := min(blockSize, q.sites-site) - 1; i >= 0; i-- {
					block[i] = append(block[i][:0], right...)
					q.extend(right, site+i)
				}
			}
			q.weighBetween(left, block[site%blockSize])
		})
		if err != nil {
			return false, err
		}
		q.sweeps++
		if progress(); q.elbo-before < tol {
			return true, nil
		}
	}
	return false, nil
}

// weighBetween sets a site's log weights to their expectations given both flanks.
func (q *meanField) weighBetween(left, right []flank) {
	for v := range q.nodes {
		logA, f, g := &q.weights.branches[v], &left[v].nearest, &right[v].nearest
		var into, onward [5]float64
		skip := 0.0
		for a := tkf.Start; a < tkf.End; a++ {
			row := &logA[a]
			into[tkf.Match] += f[a] * row[tkf.Match]
			into[tkf.Insert] += f[a] * row[tkf.Insert]
			into[tkf.Delete] += f[a] * row[tkf.Delete]
			onward[a] = row[tkf.Match]*g[tkf.Match] + row[tkf.Insert]*g[tkf.Insert] + row[tkf.Delete]*g[tkf.Delete] + row[tkf.End]*g[tkf.End]
			skip += f[a] * onward[a]
		}
		n, length := &q.nodes[v], q.weights.length
		n.match, n.insert, n.del = into[tkf.Match]+onward[tkf.Match], into[tkf.Insert]+onward[tkf.Insert], into[tkf.Delete]+onward[tkf.Delete]
		n.skip, n.node = skip, q.exponent(v)*(length.residue-length.empty*left[v].empty*right[v].empty)
	}
}

// sweep solves the sites from left to right, each under the weights that weigh
// sets, and then updates the counts and the ELBO.
func (q *meanField) sweep(ctx context.Context, weigh func(site int, left []flank)) error {
	c, entropy := q.newCounts(), 0.0
	left, residues := newFlanks(len(q.nodes), tkf.Start), make([]float64, len(q.nodes))
	for site := range q.sites {
		if err := ctx.Err(); err != nil {
			return err
		}
		weigh(site, left)
		entropy += q.solve(site)
		present := q.at(site)
		for v, parent := range q.parents {
			residues[v] += present[v]
			if parent < 0 {
				continue
			}
			match, insert, del, _ := branchStates(present[parent], present[v])
			for from, p := range left[v].nearest[:tkf.End] {
				row := &c.branches[v][from]
				row[tkf.Match] += p * match
				row[tkf.Insert] += p * insert
				row[tkf.Delete] += p * del
			}
		}
		q.extend(left, site)
	}
	for v, f := range left {
		q.addLength(c, 1, v, lengthTotals{1, residues[v], f.empty})
		if v != q.tree.Root {
			for from, p := range f.nearest {
				c.branches[v][from][tkf.End] += p
			}
		}
	}
	q.counts, q.elbo = c, q.weights.logProb(c)+entropy
	return nil
}

// solve makes a site's distribution over connected sets of nodes proportional to
// their weights, by a pass up the tree and one down. It returns the entropy.
func (q *meanField) solve(site int) float64 {
	for _, v := range q.postorder {
		n, children := &q.nodes[v], q.tree.Nodes[v].Children
		n.in, n.later, n.none = n.node, logZero, 0
		if len(children) == 0 && q.minimal[v].has(site) {
			n.none = logZero
		} else if len(children) == 0 {
			n.in = logZero
		}
		for _, child := range children {
			c := &q.nodes[child]
			var in float64
			in, c.stay = logShare(c.match+c.in, c.del+c.none)
			later, none := logZero, c.skip+c.none
			if c.arise = 0; c.none == logZero {
				later, c.arise = logShare(c.insert+c.in, c.skip+c.later)
			}
			// One of the two terms is always zero.
			n.in, n.later, n.none = n.in+in, max(n.later+none, n.none+later), n.none+none
		}
	}
	root, present := &q.nodes[q.tree.Root], q.at(site)
	if root.none != logZero { // a column of gaps
		return 0
	}
	entropy, share := logShare(root.in, root.later)
	present[q.tree.Root] = share
	entropy -= share * root.node
	for _, v := range slices.Backward(q.postorder[:len(q.postorder)-1]) {
		n, above := &q.nodes[v], present[q.parents[v]]
		present[v] = flush(n.arise + above*(n.stay-n.arise))
		match, insert, del, skip := branchStates(above, present[v])
		entropy -= match*n.match + insert*n.insert + del*n.del + skip*n.skip + present[v]*n.node
	}
	return entropy
}
