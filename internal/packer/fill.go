package packer

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/nodekeel/nodekeel/informer/state"
)

// draft is a new Node that is being filled, to see how good a buy it would be.
type draft struct {
	option     int
	free, used vector
	ports      []state.HostPort
	takes      []take
	value      float64
	// steps measures the work done, in a way that does not depend on the machine.
	steps int
}

type take struct {
	batch *batch
	pods  int
}

// moveTo changes the draft's option, and keeps its pods.
func (t *draft) moveTo(index int, o *option) {
	t.option = index
	copy(t.free, o.room)
	t.free.add(t.used, -1)
}

func (t *draft) clear() {
	for _, x := range t.takes {
		x.batch.taken = 0
		for _, ctr := range x.batch.class.countedBy {
			ctr.onDraft = 0
		}
	}
	clear(t.used)
	t.ports, t.takes, t.value = t.ports[:0], t.takes[:0], 0
}

// capacity is how many more of the batch's pods the Node can take.
func (t *draft) capacity(b *batch) int {
	t.steps++
	if !b.mask.has(t.option) {
		return 0
	}
	return b.class.capacityOnDraft(t.ports, b.class.requests.times(t.free, b.left-b.taken))
}

// capacityOnDraft lowers most to the number of pods of the class that host ports, and rules and preferences on the
// hostname, allow beside the draft's other pods.
func (c *class) capacityOnDraft(ports []state.HostPort, most int) int {
	if most > 0 && len(c.placement.ports) > 0 {
		if most = 1; portsConflict(c.placement.ports, ports) {
			return 0
		}
	}
	for i := range c.hostChecks {
		switch k := &c.hostChecks[i]; {
		case !k.passesOnHost(k.counter.onDraft):
			return 0
		case k.self == 1 && k.kind == spread:
			most = min(most, int(k.maxSkew-k.counter.onDraft))
		case k.self == 1 && k.kind != affinity:
			most = min(most, 1)
		}
	}
	if k := c.spreadPerNode; k != nil {
		most = min(most, max(int(k.maxSkew-k.counter.onDraft), 0))
	}
	return c.preferredCapacity(most)
}

func (t *draft) add(b *batch, pods int) {
	c := b.class
	b.taken += pods
	t.free.add(c.requests, -pods)
	t.used.add(c.requests, pods)
	t.value += b.value * float64(pods)
	t.ports = append(t.ports, c.placement.ports...)
	t.takes = append(t.takes, take{b, pods})
	for _, ctr := range c.countedBy {
		ctr.onDraft += int32(pods)
	}
}

// fill makes a draft of the option, with a pod of the seed and whatever else is a good buy on it. It
// reports whether the seed fits. The caller clears the draft.
func (t *tier) fill(seed *batch, option int) bool {
	t.draft.moveTo(option, &t.options[option])
	preferred := true
	if !t.addChain(seed, preferred) {
		if !seed.follows {
			return false
		}
		// The pods that it prefers to be with may have left it no room.
		t.draft.clear()
		t.draft.moveTo(option, &t.options[option])
		if preferred = false; !t.addChain(seed, preferred) {
			return false
		}
	}
	if seed.follows {
		t.addFollowers(preferred)
		if pods := t.draft.capacity(seed); pods > 0 {
			t.draft.add(seed, pods)
		}
	}
	t.addScattered(seed)
	t.topUp(seed, seed.pricing)
	return true
}

const (
	// minValueShare is the least value that a pod must have at its own prices, as a share of its value
	// at the seed's, to help choose the size of the Node. Below that, it runs more cheaply elsewhere.
	minValueShare = 0.75
	// maxMisses ends the search of one level of the index, if little in it suits the Node.
	maxMisses = 400
)

func (b *batch) isGoodBuyAt(k *pricing) bool {
	return b.pricing == k || b.value >= minValueShare*valueOf(k.prices, b.class.requests)
}

// topUp adds pods until none fits. It always takes the largest of those whose ratio of memory to
// CPU is nearest to that of the free room, so that both run out together. With a pricing, it takes
// only pods that are a good buy at those prices.
func (t *tier) topUp(seed *batch, k *pricing) {
	tr := &t.draft
	for s := range t.batchIndex {
		rest := t.batchIndex[s] // A copy: each bin shrinks from the front as its batches are ruled out.
		for misses := 0; misses < maxMisses && tr.free[dimPods] >= unit; {
			bin := rest.nearest(binOf(tr.free))
			if bin == nil {
				break
			}
			b := (*bin)[0]
			if !b.class.requests[:dimPods].within(tr.free) {
				tr.steps++
				*bin = (*bin)[1:]
				*bin = (*bin)[sort.Search(len(*bin), func(i int) bool { return (*bin)[i].class.requests[:dimPods].within(tr.free) }):]
				continue
			}
			pods := tr.capacity(b)
			if pods == 0 || k != nil && !b.isGoodBuyAt(k) || !t.mayFill(b, seed) {
				*bin = (*bin)[1:]
				if b.taken == 0 {
					misses++
				}
				continue
			}
			tr.add(b, max(pods/3, 1))
		}
	}
}

const bins = 16

// ratioBins holds batches by their ratio of memory to CPU, the largest first in each bin.
type ratioBins [bins][]*batch

// batchIndex has three levels, which are searched in turn: pods with rare resources, pods with rules about
// other pods, and then the plain ones, which are best kept for filling gaps.
type batchIndex [3]ratioBins

// binOf has two bins for each doubling, from a quarter of a GiB for each core.
func binOf(v vector) int {
	fraction, exponent := math.Frexp((float64(v[dimMemory]) + 1) / (float64(v[dimCPU]) + 1e-3) / (1 << 28))
	bin := 2 * (exponent - 1)
	if fraction > math.Sqrt2/2 {
		bin++
	}
	return min(max(bin, 0), bins-1)
}

func (s *batchIndex) binFor(b *batch) *[]*batch {
	c, level := b.class, 2
	if slices.ContainsFunc(c.requests[fixedDims:len(b.pricing.prices)], func(amount int64) bool { return amount > 0 }) {
		level = 0
	} else if len(c.hostChecks)+len(c.pinnedKeys())+len(c.placement.ports) > 0 || c.hasPreferences() && c.relaxation < indifferent {
		level = 1
	}
	return &s[level][binOf(c.requests)]
}

func (s *batchIndex) addAll(batches []*batch) {
	for _, b := range slices.SortedStableFunc(slices.Values(batches), func(a, b *batch) int {
		return cmp.Compare(roughSize(b.class.requests), roughSize(a.class.requests))
	}) {
		bin := s.binFor(b)
		*bin = append(*bin, b)
	}
}

func (s *batchIndex) remove(b *batch) {
	bin := s.binFor(b)
	i := slices.Index(*bin, b)
	// Batches mostly go from the front, so that is the side to close up.
	copy((*bin)[1:], (*bin)[:i])
	*bin = (*bin)[1:]
}

func (s *ratioBins) nearest(bin int) *[]*batch {
	for distance := range bins {
		if i := bin + distance; i < bins && len(s[i]) > 0 {
			return &s[i]
		}
		if i := bin - distance; i >= 0 && len(s[i]) > 0 {
			return &s[i]
		}
	}
	return nil
}
