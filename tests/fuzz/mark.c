/* Linked once before the analyzer's objects and once after, so that its static variables lie between the marks. */
#define JOIN(a, b) a##b
#define NAMED(mark, section) JOIN(mark, section)

char NAMED(MARK, _data) = 1;
char NAMED(MARK, _zeroed);
__thread char NAMED(MARK, _local);
