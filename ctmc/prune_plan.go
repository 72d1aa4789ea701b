package ctmc

import (
	"slices"

	"github.com/ramus-phylo/ramus/internal/prune"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

const (
	// A node with up to maxChained children is a chain of pairwise products.
	// With more, one state can fall so far behind another that it underflows
	// before later children restore it, so each state is scaled on its own.
	maxChained = 4

	// Larger blocks hold more repeats; smaller ones fit the caches and share
	// out among threads.
	minBlock, maxBlock = 32, 1024
	workerBytes        = 192 << 20 // what one worker's tables should stay below
)

// A plan is the order of work on one tree, for each block of patterns.
//
// Below a node, many patterns agree. Each node therefore has a table with one
// row for each distinct pattern of its own tips, and a row lists the rows of
// the children that it is made from (Kobert, Stamatakis and Flouri 2017). The
// pass down the tree is the adjoint of the pass up, so it shares the saving.
type plan struct {
	planKey
	steps    []step // children first, the root last
	branches []int  // the node below each branch
	stepOf   []int  // the step that holds each node's state
	blocks   []block
	maxRows  int // of all the tables of a block
	slots    int
}

// planKey is what a plan depends on besides the data and the topology.
type planKey struct {
	blockSize  int
	merge      bool   // whether inner nodes merge their repeats
	contracted []bool // inner nodes on a branch of length 0, which join their parent
}

func (k planKey) equal(other planKey) bool {
	return k.blockSize == other.blockSize && k.merge == other.merge && slices.Equal(k.contracted, other.contracted)
}

// A step is a node of the tree, or a link in the chain of a small polytomy.
type step struct {
	node   int   // -1 for a link
	branch int   // -1 for a link and for the root
	kids   []int // steps; none for a tip
	slot   int   // where its adjoint waits on the way down
}

// A block is a run of patterns with a table for each step.
type block struct {
	first, size int
	tables      []table
	rootRows    []uint16 // each pattern's row in the last table
}

type table struct {
	offset, rows int        // padding repeats row 0
	picks        [][]uint16 // for each kid, its row under each of these rows
	sets         []uint64   // at a tip, the states that each row allows
}

// blockSize splits n patterns evenly into blocks that fit a worker. It must not
// depend on the number of threads, since it fixes the order of the sums.
func blockSize(n, tips, classes, stride int) int {
	limit := maxBlock
	if stride > 4 {
		limit /= 2
	}
	limit = max(minBlock, min(limit, workerBytes/(tips*(classes+1)*stride*8)))
	blocks := (n + limit - 1) / limit
	return (n + blocks - 1) / blocks
}

func newPlan(key planKey, t *tree.Tree, data *Patterns, rowOf []int) *plan {
	p := &plan{planKey: key, stepOf: make([]int, len(t.Nodes))}
	p.addSteps(t)
	p.assignSlots()
	m := newMerger(len(p.steps), key.blockSize, data.alphabet)
	for first := 0; first < data.Len(); first += key.blockSize {
		b := block{first: first, size: min(key.blockSize, data.Len()-first), tables: make([]table, len(p.steps))}
		offset := 0
		for s, st := range p.steps {
			if len(st.kids) == 0 {
				b.tables[s] = m.tip(s, data.rows[rowOf[st.node]][first:first+b.size])
			} else {
				b.tables[s] = m.inner(s, st.kids, b.size, key.merge)
			}
			b.tables[s].offset = offset
			offset += b.tables[s].rows
		}
		b.rootRows = slices.Clone(m.rowsOf(len(p.steps)-1, b.size))
		p.blocks, p.maxRows = append(p.blocks, b), max(p.maxRows, offset)
	}
	return p
}

func (p *plan) addSteps(t *tree.Tree) {
	host, parents := make([]int, len(t.Nodes)), t.Parents()
	for _, v := range t.Preorder() {
		if host[v] = v; p.contracted[v] {
			host[v] = host[parents[v]]
		}
	}
	kidsOf := make([][]int, len(t.Nodes))
	for _, v := range t.Postorder() {
		if p.contracted[v] {
			continue
		}
		kids := kidsOf[v]
		for len(kids) > 2 && len(kids) <= maxChained {
			p.steps = append(p.steps, step{node: -1, branch: -1, kids: kids[:2]})
			kids = append([]int{len(p.steps) - 1}, kids[2:]...)
		}
		st := step{node: v, branch: -1, kids: kids}
		p.stepOf[v] = len(p.steps)
		if v != t.Root {
			st.branch, p.branches = len(p.branches), append(p.branches, v)
			kidsOf[host[parents[v]]] = append(kidsOf[host[parents[v]]], len(p.steps))
		}
		p.steps = append(p.steps, st)
	}
	for v := range p.stepOf {
		p.stepOf[v] = p.stepOf[host[v]]
	}
}

// assignSlots reuses the place of each adjoint once it is spent, so that the few
// in use stay in the cache.
func (p *plan) assignSlots() {
	var spent []int
	p.slots = 1
	for _, st := range slices.Backward(p.steps) {
		for _, kid := range st.kids {
			if n := len(spent) - 1; n >= 0 {
				p.steps[kid].slot, spent = spent[n], spent[:n]
			} else {
				p.steps[kid].slot = p.slots
				p.slots++
			}
		}
		spent = append(spent, st.slot)
	}
}

// A merger numbers the distinct patterns below each step of one block.
type merger struct {
	alphabet  *seq.Alphabet
	blockSize int
	rows      []uint16 // by step, then pattern
	distinct  []int    // by step

	bySymbol     []uint16 // 1 + a tip's row
	head, next   []int32  // lists of the new rows that refine each old one
	other, first []uint16 // a new row's second key, and its first pattern
}

func newMerger(steps, blockSize int, a *seq.Alphabet) *merger {
	return &merger{
		alphabet: a, blockSize: blockSize,
		rows: make([]uint16, steps*blockSize), distinct: make([]int, steps),
		bySymbol: make([]uint16, a.NumSymbols()),
		head:     make([]int32, blockSize), next: make([]int32, blockSize),
		other: make([]uint16, blockSize), first: make([]uint16, blockSize),
	}
}

func (m *merger) rowsOf(step, n int) []uint16 { return m.rows[step*m.blockSize:][:n] }

func (m *merger) tip(step int, symbols []seq.Symbol) table {
	clear(m.bySymbol)
	var sets []uint64
	rows := m.rowsOf(step, len(symbols))
	for i, s := range symbols {
		if m.bySymbol[s] == 0 {
			sets = append(sets, m.alphabet.States(s))
			m.bySymbol[s] = uint16(len(sets))
		}
		rows[i] = m.bySymbol[s] - 1
	}
	m.distinct[step] = len(sets)
	return table{rows: len(sets), sets: sets}
}

func (m *merger) inner(step int, kids []int, n int, merge bool) table {
	rows, distinct := m.rowsOf(step, n), n
	if merge {
		// Starting from the most varied kid keeps the lists short.
		lead := slices.MaxFunc(kids, func(a, b int) int { return m.distinct[a] - m.distinct[b] })
		copy(rows, m.rowsOf(lead, n))
		for _, kid := range kids {
			if kid != lead || len(kids) == 1 {
				distinct = m.refine(rows, m.rowsOf(kid, n))
			}
		}
	} else {
		for i := range rows {
			rows[i], m.first[i] = uint16(i), uint16(i)
		}
	}
	m.distinct[step] = distinct
	t := table{rows: prune.Pad(distinct), picks: make([][]uint16, len(kids))}
	for c, kid := range kids {
		below := m.rowsOf(kid, n)
		t.picks[c] = make([]uint16, t.rows)
		for r, pattern := range m.first[:distinct] {
			t.picks[c][r] = below[pattern]
		}
	}
	return t
}

// refine renumbers rows by the pairs (rows[i], by[i]), in order of appearance,
// and returns how many pairs there are.
func (m *merger) refine(rows, by []uint16) int {
	for i := range m.head {
		m.head[i] = -1
	}
	distinct := int32(0)
	for i, old := range rows {
		r := m.head[old]
		for r >= 0 && m.other[r] != by[i] {
			r = m.next[r]
		}
		if r < 0 {
			r = distinct
			distinct++
			m.other[r], m.first[r], m.next[r], m.head[old] = by[i], uint16(i), m.head[old], r
		}
		rows[i] = uint16(r)
	}
	return int(distinct)
}
