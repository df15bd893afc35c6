"""The seeded inputs of the link-order benchmark."""
import random


def queries(seed: int, rows: int, untrained: bool) -> str:
    """SQL that fills two tables and queries them; `untrained` adds three kinds of query."""
    r = random.Random(seed)
    pick = r.randrange
    lines = [
        "create table c(id integer primary key,name text,city text);",
        "create table o(id integer primary key,cid int,amt real,note text);",
        "create index oc on o(cid);",
        "create index cn on c(name);",
        "begin;",
    ]
    lines += [f"insert into c values({i},'n{pick(10**6)}','c{pick(20)}');" for i in range(rows)]
    lines += [
        f"insert into o(cid,amt,note) values({pick(rows)},{r.random() * 100:.2f},'x{pick(10**9)}');"
        for _ in range(3 * rows)
    ]
    lines.append("commit;")
    kinds = [
        lambda: f"select * from c where id={pick(rows)};",
        lambda: "select name,sum(amt) from c join o on o.cid=c.id where c.id between "
        f"{(low := pick(rows))} and {low + 9} group by name order by 2 desc limit 3;",
        lambda: f"update o set amt=amt+1 where cid={pick(rows)};",
        lambda: f"delete from o where id={pick(3 * rows)};",
        lambda: f"select count(*) from c where name like 'n{pick(99)}%' and id<50;",
        lambda: "select upper(name),length(city) from c where id in "
        f"(select cid from o where id={pick(rows)});",
    ]
    if untrained:
        kinds += [
            lambda: f"select id,rank() over (order by amt) from o where cid={pick(rows)};",
            lambda: f"insert into c values({pick(rows)},'u','v') "
            "on conflict(id) do update set city='z';",
            lambda: f"select name from c where id={pick(rows)} "
            f"union select note from o where id={pick(rows)};",
        ]
    lines += [r.choice(kinds)() for _ in range(rows)]
    return "\n".join(lines) + "\n"


def many_globals() -> str:
    """C with 8000 globals and 2000 functions that use 4 each. 200 run, 20 of them in a loop."""
    r = random.Random(1)
    lines = [f"long g{i}[{r.choice([1, 1, 2, 4, 8, 32])}]={{1}};" for i in range(8000)]
    shuffled = list(range(8000))
    r.shuffle(shuffled)
    for f in range(2000):
        body = "".join(f"g{g}[0]++;" for g in shuffled[4 * f : 4 * f + 4])
        lines.append(f"__attribute__((noinline)) void f{f}(void){{{body}}}")
    executed = r.sample(range(2000), 200)

    def calls(functions):
        return "".join(f"f{f}();" for f in functions)

    looped = shuffled[4 * executed[0]]
    lines.append("int putchar(int);")
    lines.append(
        f"int main(int c,char**v){{{calls(executed)}"
        f"for(int i=0;i<300;i++){{{calls(executed[:20])}}}"
        f'if(c>5){{{calls(range(2000))}}}putchar(48+g{looped}[0]%64);}}'
    )
    return "\n".join(lines) + "\n"
