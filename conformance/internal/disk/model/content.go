package model

import "iter"

type page [PageSize]byte

// content is a sparse run of bytes. What lies past size is always zero.
type content struct {
	size  int64
	pages map[int64]*page
}

// span is the part of a range of bytes that falls in one page.
type span struct {
	page     int64
	offset   int64 // in the page
	from, to int64 // in the range
}

func spans(off int64, length int) iter.Seq[span] {
	return func(yield func(span) bool) {
		for from := int64(0); from < int64(length); {
			s := span{page: (off + from) / PageSize, offset: (off + from) % PageSize, from: from}
			s.to = min(int64(length), from+PageSize-s.offset)
			if !yield(s) {
				return
			}
			from = s.to
		}
	}
}

func (c *content) read(buf []byte, off int64) []byte {
	buf = buf[:max(0, min(int64(len(buf)), c.size-off))]
	for s := range spans(off, len(buf)) {
		if p := c.pages[s.page]; p != nil {
			copy(buf[s.from:s.to], p[s.offset:])
		} else {
			clear(buf[s.from:s.to])
		}
	}
	return buf
}

// slice returns a copy of whatever c has between from and to.
func (c *content) slice(from, to int64) []byte {
	from = max(0, from)
	return c.read(make([]byte, to-from), from)
}

func (c *content) write(data []byte, off int64) {
	for s := range spans(off, len(data)) {
		copy(c.page(s.page)[s.offset:], data[s.from:s.to])
		c.size = max(c.size, off+s.to)
	}
}

// page returns page i, allocating it if it is a hole.
func (c *content) page(i int64) *page {
	if c.pages == nil {
		c.pages = map[int64]*page{}
	}
	if c.pages[i] == nil {
		c.pages[i] = new(page)
	}
	return c.pages[i]
}

func (c *content) resize(size int64) {
	if size < c.size {
		for i, p := range c.pages {
			if keep := size - i*PageSize; keep <= 0 {
				delete(c.pages, i)
			} else if keep < PageSize {
				clear(p[keep:])
			}
		}
	}
	c.size = size
}

// copyPage takes page i from src, as far as c's size reaches.
func (c *content) copyPage(src *content, i int64) {
	if p, n := src.pages[i], min(PageSize, c.size-i*PageSize); p != nil && n > 0 {
		copy(c.page(i)[:n], p[:])
	}
}

func (c *content) clone() content {
	out := content{size: c.size}
	for i := range c.pages {
		out.copyPage(c, i)
	}
	return out
}
