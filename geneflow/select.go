package geneflow

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/internal/nexus"
	"github.com/ramus-phylo/ramus/internal/textio"
	"github.com/ramus-phylo/ramus/tree"
)

// Filter is a reason to drop a locus. A locus counts under the first that
// applies.
type Filter int

// The filters look at a gene tree without the tips that [Taxa] does not name.
const (
	MissingTriplet        Filter = iota // A, B or C is absent
	NoOutgroup                          // no outgroup species is present
	TripletParaphyly                    // A, B and C are not a clade
	WrongRoot                           // one of the other species lies outside the triplet and outgroup
	TripletOtherParaphyly               // the triplet and the other species are not a clade
	OutgroupParaphyly                   // the outgroup is not a clade
	LongBranch                          // see [Filters.MaxBranch]
	ExtremeRate                         // see [Filters.MaxRate]
	ClockRatio                          // see [Filters.MaxClockRatio]
	numFilters
	kept = numFilters
)

var filterNames = [numFilters]string{
	"missing_triplet", "no_outgroup", "triplet_paraphyly", "wrong_root", "triplet_other_paraphyly",
	"outgroup_paraphyly", "long_branch", "extreme_rate", "clock_ratio",
}

// String returns a name such as "missing_triplet".
func (f Filter) String() string {
	if f < 0 || f >= numFilters {
		return fmt.Sprintf("Filter(%d)", int(f))
	}
	return filterNames[f]
}

// Filters tunes [Select]. The zero value suits [Integrated]: the three limits
// choose loci by their lengths, which biases that model. For [Aphid], use the
// filters of [DefaultControl].
type Filters struct {
	KeepOtherParaphyly    bool // turns off [TripletOtherParaphyly]
	KeepOutgroupParaphyly bool // turns off [OutgroupParaphyly]

	// MaxBranch is the most substitutions on a branch of the triplet, or on its
	// stem. Here and in the next two, 0 means no limit.
	MaxBranch float64
	// MaxRate is the largest factor between a tree's depth and the mean depth.
	MaxRate float64
	// MaxClockRatio is the same for the depth of the triplet's tips relative to
	// that of the rest.
	MaxClockRatio float64

	// MinInternal is the fewest substitutions on the internal branch of a
	// resolved locus; 0 means 0.5, and a negative value means none.
	MinInternal float64
}

// Selection is the outcome of [Select].
type Selection struct {
	Loci     []Locus         // those kept, in order
	Trees    int             // the trees read
	Dropped  [numFilters]int // by [Filter]
	Indented int             // further trees that the file sets aside
}

// Select reduces gene trees to loci and drops those that the filters reject. It
// keeps no tree in memory. It is an error for a tree to be unrooted or lack a
// length, for a species to be in no tree, and for no locus to be left.
func Select(trees iter.Seq2[GeneTree, error], taxa Taxa, filters Filters) (Selection, error) {
	index, err := taxa.index()
	if err != nil {
		return Selection{}, fmt.Errorf("geneflow: %w", err)
	}
	r := reducer{Filters: filters, index: index, outgroup: len(taxa.Outgroup), lastSeen: make([]int, len(index))}
	var (
		sel        Selection
		candidates []candidate
		firstTips  []string
	)
	for g, err := range trees {
		if err != nil {
			return Selection{}, err
		}
		if g.Indented {
			sel.Indented++
			continue
		}
		c, verdict, err := r.reduce(g)
		if err != nil {
			return Selection{}, g.wrap(err)
		}
		if sel.Trees++; sel.Trees == 1 {
			firstTips = g.Tree.TipNames()
		}
		if verdict == kept {
			candidates = append(candidates, c)
		} else {
			sel.Dropped[verdict]++
		}
	}
	if sel.Trees == 0 && sel.Indented > 0 {
		return sel, errors.New("geneflow: every gene tree is indented, which makes it a comment")
	} else if sel.Trees == 0 {
		return sel, errors.New("geneflow: there are no gene trees")
	}
	if i := slices.Index(r.lastSeen, 0); i >= 0 {
		return sel, fmt.Errorf("geneflow: species %s is in no tree; the first tree's tips include %q",
			textio.Quote(taxa.names()[i]), firstTips[:min(len(firstTips), 10)])
	}
	sel.filterLengths(candidates, filters)
	if len(sel.Loci) == 0 {
		var counts []string
		for f, n := range sel.Dropped {
			if n > 0 {
				counts = append(counts, fmt.Sprintf("%v %d", Filter(f), n))
			}
		}
		return sel, fmt.Errorf("geneflow: no locus is left after filtering %d trees (dropped: %s)", sel.Trees, strings.Join(counts, ", "))
	}
	return sel, nil
}

// candidate is a locus of the right shape, with what the last filters need.
type candidate struct {
	Locus
	stem                    float64
	tripletDepth, restDepth float64
}

func (s *Selection) filterLengths(candidates []candidate, f Filters) {
	var depth, tripletDepth, restDepth float64
	for _, c := range candidates {
		depth += c.Depth / float64(len(candidates))
		tripletDepth += c.tripletDepth
		restDepth += c.restDepth
	}
	beyond := func(ratio, limit float64) bool { return limit > 0 && (ratio > limit || 1/ratio > limit) }
	for _, c := range candidates {
		longest := max(c.Tips[0], c.Tips[1], c.Tips[2], c.Internal, c.stem)
		switch {
		case f.MaxBranch > 0 && float64(c.Sites)*longest > f.MaxBranch:
			s.Dropped[LongBranch]++
		case beyond(c.Depth/depth, f.MaxRate):
			s.Dropped[ExtremeRate]++
		case beyond(c.tripletDepth/c.restDepth/(tripletDepth/restDepth), f.MaxClockRatio):
			s.Dropped[ClockRatio]++
		default:
			s.Loci = append(s.Loci, c.Locus)
		}
	}
}

// reducer applies the filters that look at one tree's shape.
type reducer struct {
	Filters
	index    map[string]int // see [Taxa.index]
	outgroup int            // how many names it has
	lastSeen []int          // by name, the last tree that had it
	trees    int
}

// census counts the tips below a node by their role.
type census struct{ triplet, outgroup, other int }

func checkTree(t *tree.Tree) error {
	if t == nil {
		return errors.New("there is no tree")
	}
	if err := t.Validate(); err != nil {
		return err
	}
	root := &t.Nodes[t.Root]
	for len(root.Children) == 1 {
		root = &t.Nodes[root.Children[0]]
	}
	if len(root.Children) > 2 || t.Rooting == tree.Unrooted {
		return errors.New("the tree is unrooted (marked so, or with more than two branches at its root); root it on the outgroup")
	}
	return t.CheckLengths()
}

func (r *reducer) reduce(g GeneTree) (candidate, Filter, error) {
	if err := checkTree(g.Tree); err != nil {
		return candidate{}, 0, err
	}
	r.trees++
	var all census
	for _, name := range g.Tree.TipNames() {
		i, named := r.index[nexus.TaxonKey(name)]
		if !named {
			continue
		}
		if r.lastSeen[i] == r.trees {
			return candidate{}, 0, fmt.Errorf("species %s is in the tree twice", textio.Quote(name))
		}
		r.lastSeen[i] = r.trees
		r.count(&all, i)
	}
	if all.triplet < 3 {
		return candidate{}, MissingTriplet, nil
	} else if all.outgroup == 0 {
		return candidate{}, NoOutgroup, nil
	}
	t, err := g.Tree.Prune(func(name string) bool { _, named := r.index[nexus.TaxonKey(name)]; return named })
	if err != nil {
		return candidate{}, 0, err
	}

	below := r.censuses(t)
	top := slices.Index(below, census{triplet: 3})
	holdsBoth := func(v int) bool { return below[v].triplet == 3 && below[v].outgroup == all.outgroup }
	switch {
	case top < 0:
		return candidate{}, TripletParaphyly, nil
	case slices.ContainsFunc(t.Nodes[t.Root].Children, holdsBoth):
		return candidate{}, WrongRoot, nil
	case !r.KeepOtherParaphyly && !slices.Contains(below, census{triplet: 3, other: all.other}):
		return candidate{}, TripletOtherParaphyly, nil
	case !r.KeepOutgroupParaphyly && !slices.Contains(below, census{outgroup: all.outgroup}):
		return candidate{}, OutgroupParaphyly, nil
	}
	c := r.measure(g, t, top)
	return c, kept, c.check()
}

func (r *reducer) count(c *census, taxon int) {
	switch {
	case taxon < 3:
		c.triplet++
	case taxon < 3+r.outgroup:
		c.outgroup++
	default:
		c.other++
	}
}

func (r *reducer) taxon(tip *tree.Node) int { return r.index[nexus.TaxonKey(tip.Label)] }

func (r *reducer) censuses(t *tree.Tree) []census {
	below := make([]census, len(t.Nodes))
	for _, v := range t.Postorder() {
		if t.Nodes[v].IsTip() {
			r.count(&below[v], r.taxon(&t.Nodes[v]))
		}
		for _, child := range t.Nodes[v].Children {
			below[v].triplet += below[child].triplet
			below[v].outgroup += below[child].outgroup
			below[v].other += below[child].other
		}
	}
	return below
}

// measure reads the lengths of the pruned tree t, whose triplet hangs from top.
func (r *reducer) measure(g GeneTree, t *tree.Tree, top int) candidate {
	c := candidate{stem: t.Nodes[top].Length}
	// A clone does not keep the whole line of the file in memory.
	c.Name, c.Sites, c.Topology = strings.Clone(g.Name), g.Sites, Unresolved
	tips, depths := t.Tips(), t.Depths()
	for _, v := range tips {
		c.Depth += depths[v] / float64(len(tips))
		if i := r.taxon(&t.Nodes[v]); i < 3 {
			c.Tips[i] = t.Nodes[v].Length
			c.tripletDepth += depths[v] / 3
		} else {
			c.restDepth += depths[v] / float64(len(tips)-3)
		}
	}
	if children := t.Nodes[top].Children; len(children) == 2 {
		third, sisters := &t.Nodes[children[0]], &t.Nodes[children[1]]
		if sisters.IsTip() {
			third, sisters = sisters, third
		}
		c.Internal = sisters.Length
		if float64(c.Sites)*c.Internal >= cmp.Or(r.MinInternal, 0.5) {
			c.Topology = Topology(2 - r.taxon(third))
		}
	}
	return c
}
