/* A function's own name is the last thing that a narrow cell loses. */
#include "symbols/short_name.h"

#include "unit.h"

static void assert_shortened(const char *text, size_t width, const char *expected)
{
	scoped_buffer struct buffer out = { 0 };

	name_shorten(&out, text, width);
	assert_string_equal(buffer_text(&out), expected);
}

TEST(a_cxx_name_loses_its_offset_then_arguments_then_scopes)
{
	const char *name = "db::cache::Shard<std::vector<int> >::lookup<Key>+0x1f";

	assert_shortened(name, 53, name);
	assert_shortened(name, 52, "db::cache::Shard<std::vector<int> >::lookup<Key>");
	assert_shortened(name, 47, "db::cache::Shard::lookup");
	assert_shortened(name, 23, "cache::Shard::lookup");
	assert_shortened(name, 19, "Shard::lookup");
	assert_shortened(name, 12, "lookup");
	assert_shortened(name, 0, "lookup");
	assert_int_equal(name_essential_width(name), strlen("Shard::lookup"));
}

TEST(the_callee_goes_after_outer_scopes_and_before_the_class)
{
	const char *place = "db::Map<A<B<int> > >::get > __futex_wait";

	assert_shortened(place, 27, "db::Map::get > __futex_wait");
	assert_shortened(place, 26, "Map::get > __futex_wait");
	assert_shortened(place, 22, "db::Map::get");
	assert_shortened(place, 7, "get");
	assert_shortened("nginx+0x54174 > do_epoll_wait", 25, "nginx > do_epoll_wait");
	assert_shortened("libz.so.1+0x1e8b under deflate", 25, "under deflate");
}

TEST(other_languages_keep_their_functions)
{
	assert_shortened("com.shop.orders.OrderService.place", 20, "OrderService.place");
	assert_shortened("example.com/shop/store.(*Store[go.shape.int]).Get", 12, "(*Store).Get");
	assert_shortened("example.com/shop.serve.func1", 5, "serve.func1");
	assert_shortened("<shop::Cart as core::fmt::Debug>::fmt", 10, "fmt");
	assert_shortened("tokio::task::Harness<T,S>::poll", 15, "Harness::poll");
	assert_shortened("Server.run.<locals>.<lambda>", 17, "<locals>.<lambda>");
	assert_shortened("<module>", 3, "<module>");
}

TEST(operators_lambdas_and_suffixes_are_part_of_the_name)
{
	assert_shortened("ns::Log<char>::operator<<", 15, "Log::operator<<");
	assert_shortened("ns::Ptr<T>::operator->", 10, "operator->");
	assert_shortened("Pool::start()::{lambda(int)#1}::operator()", 30,
			 "start::{lambda#1}::operator()");
	assert_shortened("Hash::operator()<std::pair<int, int> >", 20, "Hash::operator()");
	assert_shortened("core::ptr::drop_in_place::<Vec<u8>>", 20, "ptr::drop_in_place");
	assert_shortened("(anonymous namespace)::flush", 10, "flush");
	assert_shortened("do_wait.constprop.0+0x4", 5, "do_wait.constprop.0");
	assert_shortened("libc.so.6+0x8f1a2", 10, "libc.so.6");
	assert_shortened("assemble._omp_fn.0", 5, "assemble._omp_fn.0");
	assert_shortened("runtime.startLoop.gowrap1", 5, "startLoop.gowrap1");
	assert_shortened("db::join_operator<std::pair<int, long>, true>::probe", 20,
			 "join_operator::probe");
	assert_shortened("std::vector<ast::operator_node*, my_operator*>::insert", 14,
			 "vector::insert");
	assert_shortened("py::process_order:/srv/app/handlers.py", 20, "py::process_order");
	assert_shortened("JS:*handle /srv/lib/layer.js:86:49", 20, "JS:*handle");
}

TEST(unbalanced_or_empty_text_stays_as_it_is)
{
	assert_shortened("a<b", 1, "a<b");
	assert_shortened("n::f<a>((((::g", 1, "f((((::g");
	assert_shortened("f)(]", 1, "f)(]");
	assert_shortened("trailing::", 1, "trailing::");
	assert_shortened("", 0, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cxx_name_loses_its_offset_then_arguments_then_scopes),
		cmocka_unit_test(the_callee_goes_after_outer_scopes_and_before_the_class),
		cmocka_unit_test(other_languages_keep_their_functions),
		cmocka_unit_test(operators_lambdas_and_suffixes_are_part_of_the_name),
		cmocka_unit_test(unbalanced_or_empty_text_stays_as_it_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
